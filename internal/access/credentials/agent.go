package credentials

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/access/outside"
)

// Message numbers of the ssh-agent protocol.
const (
	agentFailure    = 5
	agentListKeys   = 11
	agentKeys       = 12
	agentSign       = 13
	agentSignature  = 14
	agentExtension  = 27
	maxAgentMessage = 256 << 10
	// maxAgentClients keeps one command from using up the daemon's descriptors.
	maxAgentClients = 64
)

// An agentRelay is the ssh agent that a command sees. It lists keys and signs
// logins, and does nothing else. Behind it are the user's agents, and one of its
// own that holds the user's key files.
type agentRelay struct {
	user          *outside.User
	upstreams     []string
	keys          []string
	privateSocket string

	loadKeys sync.Once
	busy     sync.WaitGroup
}

func (a *agentRelay) addUpstream(socket string) {
	if socket != "" && !slices.Contains(a.upstreams, socket) {
		a.upstreams = append(a.upstreams, socket)
	}
}

func (a *agentRelay) addKey(file string) {
	if !slices.Contains(a.keys, file) {
		a.keys = append(a.keys, file)
		a.addUpstream(a.privateSocket)
	}
}

func (a *agentRelay) start(socket string) (stop func(), err error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	slots := make(chan struct{}, maxAgentClients)
	a.busy.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			slots <- struct{}{}
			a.busy.Go(func() {
				a.serve(ctx, client)
				<-slots
			})
		}
	})
	return func() {
		cancel()
		listener.Close()
		a.busy.Wait()
	}, nil
}

// startPrivateAgent loads the keys that need no passphrase. The shell ends the
// agent when its input closes, so the agent can't outlive gatekeeper.
func (a *agentRelay) startPrivateAgent(ctx context.Context) {
	if len(a.keys) == 0 {
		return
	}
	agent := a.user.Command(ctx, "sh", "-c", `ssh-agent -D -a "$0" & read -r _; kill $!; wait`, a.privateSocket)
	lifeline, err := agent.StdinPipe()
	if err != nil {
		return
	}
	agent.Cancel = lifeline.Close
	if agent.Start() != nil {
		return
	}
	a.busy.Go(func() { _ = agent.Wait() })
	for deadline := time.Now().Add(10 * time.Second); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if conn, err := net.Dial("unix", a.privateSocket); err == nil {
			conn.Close()
			break
		}
	}
	add := a.user.Command(ctx, "ssh-add", append([]string{"--"}, a.keys...)...)
	add.Env = append(add.Env, "SSH_AUTH_SOCK="+a.privateSocket, "SSH_ASKPASS_REQUIRE=never")
	_ = add.Run() // a locked key is in the user's agent, or of no use
}

func (a *agentRelay) serve(ctx context.Context, client net.Conn) {
	a.loadKeys.Do(func() { a.startPrivateAgent(ctx) })
	var agents []net.Conn
	for _, socket := range a.upstreams {
		if conn, err := net.Dial("unix", socket); err == nil {
			agents = append(agents, conn)
		}
	}
	closeAll := func() {
		client.Close()
		for _, conn := range agents {
			conn.Close()
		}
	}
	defer closeAll()
	defer context.AfterFunc(ctx, closeAll)()
	for {
		request, err := readMessage(client)
		if err != nil || writeMessage(client, answerAgentRequest(request, agents)) != nil {
			return
		}
	}
}

func answerAgentRequest(request []byte, agents []net.Conn) []byte {
	first, rest := cutString(request[1:])
	switch {
	case request[0] == agentListKeys:
		var count uint32
		var keys []byte
		for _, agent := range agents {
			if reply := exchange(agent, request); reply[0] == agentKeys && len(reply) >= 5 {
				count += binary.BigEndian.Uint32(reply[1:])
				keys = append(keys, reply[5:]...)
			}
		}
		return append(binary.BigEndian.AppendUint32([]byte{agentKeys}, count), keys...)
	case request[0] == agentSign:
		// Signatures on files and commits begin so. They are the signing bundle's to lend.
		if data, _ := cutString(rest); bytes.HasPrefix(data, []byte("SSHSIG")) {
			break
		}
		for _, agent := range agents {
			if reply := exchange(agent, request); reply[0] == agentSignature {
				return reply
			}
		}
	case request[0] == agentExtension && string(first) == "session-bind@openssh.com":
		// Keys that the user has tied to certain hosts only work after this.
		reply := []byte{agentFailure}
		for _, agent := range agents {
			if answer := exchange(agent, request); answer[0] != agentFailure {
				reply = answer
			}
		}
		return reply
	}
	return []byte{agentFailure}
}

func exchange(agent net.Conn, request []byte) []byte {
	if writeMessage(agent, request) == nil {
		if reply, err := readMessage(agent); err == nil {
			return reply
		}
	}
	return []byte{agentFailure}
}

// readMessage never returns an empty message.
func readMessage(in io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxAgentMessage {
		return nil, errors.New("not an ssh-agent message")
	}
	message := make([]byte, size)
	_, err := io.ReadFull(in, message)
	return message, err
}

func writeMessage(out io.Writer, message []byte) error {
	_, err := out.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	return err
}

// cutString splits off a string that is preceded by its length.
func cutString(data []byte) (text, rest []byte) {
	if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil
	}
	end := 4 + binary.BigEndian.Uint32(data)
	return data[4:end], data[end:]
}
