package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
)

// The first arguments by which git and ssh, inside the sandbox, call gatekeeper's binary.
const (
	tunnelCommand   = "__tunnel"         // HOST PORT: ssh's ProxyCommand
	passwordCommand = "__git-credential" // ACTION: git's credential helper
	signCommand     = "__git-sign"       // FORMAT PROGRAM ARG...: git's signing program
)

// Main does the work of one of those calls and exits. For any other arguments it returns.
func Main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == tunnelCommand:
		err = relay(net.JoinHostPort(args[1], args[2]), os.Stdin, os.Stdout)
	case len(args) == 2 && args[0] == passwordCommand:
		err = relay(serviceAddress(passwordService), io.MultiReader(strings.NewReader("action="+args[1]+"\n"), os.Stdin), os.Stdout)
	case len(args) >= 3 && args[0] == signCommand:
		err = signOutside(args[1], args[2], args[3:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gatekeeper:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serviceAddress(name string) string { return name + egress.ServiceDomain + ":1" }

func relay(address string, in io.Reader, out io.Writer) error {
	tunnel, err := egress.Dial(context.Background(), os.Environ(), address)
	if err != nil {
		return err
	}
	defer tunnel.Close()
	return tunnel.Relay(in, out)
}

// signOutside stands in for gpg and ssh-keygen. What is not signing, such as
// verifying, is left to the real program, here in the sandbox.
func signOutside(format, program string, args []string) error {
	request := signRequest{Format: format}
	var err error
	last, keyFlag := len(args)-1, slices.Index(args, "-f")
	switch {
	case format != "ssh" && last > 0 && args[last-1] == "-bsau":
		request.Key = args[last]
		request.Payload, err = io.ReadAll(os.Stdin)
	case format == "ssh" && keyFlag > 1 && keyFlag < last && args[0] == "-Y" && args[1] == "sign":
		request.Key = args[keyFlag+1]
		// Git puts a key that is spelt out in its configuration in a temp file.
		if strings.HasPrefix(filepath.Base(request.Key), ".git_signing_key_") {
			spelt, _ := os.ReadFile(request.Key)
			request.Key = strings.TrimSpace(string(spelt))
		}
		request.Payload, err = os.ReadFile(args[last])
	default:
		path, err := exec.LookPath(program)
		if err != nil {
			return err
		}
		return syscall.Exec(path, append([]string{program}, args...), os.Environ())
	}
	if err != nil {
		return err
	}
	reply, err := askSigner(request)
	fmt.Fprint(os.Stderr, reply.Log)
	switch {
	case err != nil:
		return err
	case reply.Failed:
		return errors.New("nothing was signed")
	case format == "ssh":
		return os.WriteFile(args[last]+".sig", []byte(reply.Signature), 0o600)
	}
	_, err = fmt.Print(reply.Signature)
	return err
}

func askSigner(request signRequest) (reply signReply, err error) {
	tunnel, err := egress.Dial(context.Background(), os.Environ(), serviceAddress(signService))
	if err != nil {
		return reply, err
	}
	defer tunnel.Close()
	if err := json.NewEncoder(tunnel).Encode(request); err != nil {
		return reply, err
	}
	err = json.NewDecoder(tunnel).Decode(&reply)
	return reply, err
}
