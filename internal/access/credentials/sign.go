package credentials

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/access/outside"
)

const (
	signService    = "git-sign"
	maxPayloadSize = 16 << 20
)

type signRequest struct {
	// Format is a value of gpg.format.
	Format string
	// Key is as git names it: an id, a path, or an SSH public key.
	Key     string
	Payload []byte
}

type signReply struct {
	Signature string
	// Log is the signing program's stderr, in which git looks for gpg's status.
	Log    string
	Failed bool
}

// A signer signs commits and tags outside the sandbox with the user's own program,
// so that agents, smart cards and password managers work and no key is lent.
type signer struct {
	user     *outside.User
	programs map[string]string
	// key is user.signingKey, the only one that will be used if it is set.
	key     string
	dir     string
	scratch string
}

func (l *lender) lendSigning() error {
	config, err := l.gitConfig()
	if err != nil {
		return err
	}
	s := &signer{user: l.user, dir: l.Request.Dir, programs: map[string]string{"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}}
	s.key, _ = config.Path("user.signingkey")
	if s.scratch, err = l.PrivateDir(); err != nil {
		return err
	}
	for _, entry := range config.Entries() {
		if parts := strings.Split(entry.Key, "."); parts[0] == "gpg" && parts[len(parts)-1] == "program" && l.isUsersOwn(entry) {
			s.programs[strings.Replace(parts[1], "program", "openpgp", 1)] = entry.Value
		} else if entry.Key == "gpg.ssh.allowedsignersfile" && l.isUsersOwn(entry) {
			l.Readable(entry.Value)
		}
	}
	for _, format := range []string{"openpgp", "x509", "ssh"} {
		program, err := l.WriteFile("sign-"+format, script(l.Program, signCommand, format, s.programs[format]))
		if err != nil {
			return err
		}
		l.GitConfig = append(l.GitConfig, lease.Setting{Key: "gpg." + format + ".program", Value: program})
	}
	l.Serve(signService, s.serve)
	return nil
}

func (s *signer) serve(ctx context.Context, conn io.ReadWriter) {
	ctx, cancel := context.WithTimeout(ctx, unlockTimeout)
	defer cancel()
	var request signRequest
	var reply signReply
	var log strings.Builder
	err := json.NewDecoder(io.LimitReader(conn, maxPayloadSize)).Decode(&request)
	if err == nil {
		reply.Signature, err = s.sign(ctx, request, &log)
	}
	if err != nil {
		reply.Failed = true
		fmt.Fprintln(&log, "gatekeeper: signing failed:", err)
	}
	reply.Log = log.String()
	_ = json.NewEncoder(conn).Encode(reply)
}

func (s *signer) sign(ctx context.Context, request signRequest, log io.Writer) (string, error) {
	kind, _, _ := bytes.Cut(request.Payload, []byte(" "))
	switch {
	case string(kind) != "tree" && string(kind) != "object" && string(kind) != "certificate":
		return "", errors.New("only commits, tags and pushes are signed")
	case request.Key == "" || request.Key[0] == '-':
		return "", fmt.Errorf("%q names no key", request.Key)
	case request.Key != strings.TrimPrefix(s.key, "key::") && (s.key != "" || request.Format == "ssh"):
		return "", fmt.Errorf("the key %.80q is not the one in user.signingKey (%s)", request.Key, cmp.Or(s.key, "unset"))
	case request.Format == "ssh":
		return s.signWithSSH(ctx, request, log)
	}
	cmd := s.user.Command(ctx, s.programs[request.Format], "--status-fd=2", "-bsau", request.Key)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request.Payload), log
	return outside.Output(cmd)
}

// signWithSSH passes files, as git does, since ssh-keygen's stand-ins expect that.
func (s *signer) signWithSSH(ctx context.Context, request signRequest, log io.Writer) (string, error) {
	dir, err := os.MkdirTemp(s.scratch, "sign")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	key, payload := request.Key, filepath.Join(dir, "payload")
	if isPublicKey(key) {
		key = filepath.Join(dir, "key.pub")
		err = os.WriteFile(key, []byte(request.Key), 0o600)
	} else if !filepath.IsAbs(key) {
		key = filepath.Join(s.dir, key)
	}
	if err := errors.Join(err, os.WriteFile(payload, request.Payload, 0o600)); err != nil {
		return "", err
	}
	cmd := s.user.Command(ctx, s.programs["ssh"], "-Y", "sign", "-n", "git", "-f", key, payload)
	cmd.Stderr = log
	if _, err := outside.Output(cmd); err != nil {
		return "", err
	}
	signature, err := os.ReadFile(payload + ".sig")
	return string(signature), err
}

func isPublicKey(text string) bool { return strings.Contains(text, " AAAA") }
