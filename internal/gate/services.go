package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/runner"
)

// maxPorts bounds the questions to the kernel for one line.
const maxPorts = 64

// services requests the ports that the line names and the user's own programs hold. The sandbox
// would refuse them, so it is better to ask before the command starts.
func (r *Ruling) services(decision effect.Decision) (requested []effect.Effect) {
	if !r.Contained || r.site.ownPorts == nil || decision.Verdict == effect.Deny || decision.Grant.Unconfined {
		return nil
	}
	own := sync.OnceValue(r.site.ownPorts)
	var seen []int
	for _, command := range r.Line.Commands {
		for _, port := range command.Ports {
			if slices.Contains(seen, port) || slices.Contains(decision.Grant.Ports, port) || len(seen) == maxPorts {
				continue
			}
			seen = append(seen, port)
			// A port of the policy's only lacks from the grant if the command has no use for it.
			if !slices.Contains(r.Policy.Network.HostPorts, port) && runner.Listening(port) && !slices.Contains(own(), port) {
				requested = append(requested, service(command, port))
			}
		}
	}
	return requested
}

func service(command *effect.Command, port int) effect.Effect {
	e := connectTo("localhost:" + strconv.Itoa(port))
	e.Command, e.Span = command, command.Span
	e.Detail = fmt.Sprintf("reaches port %d of this machine, where a program outside the sandbox listens", port)
	e.Advice = fmt.Sprintf("Start a server of your own on another port, or ask the user to approve. "+
		"They can allow it for good with `gatekeeper allow port %d`, or all that the project needs with `gatekeeper setup`.", port)
	return e
}

// ownPorts lists the ports of the workspace's own servers. Outside the daemon, those are the daemon's jobs.
func (g *Gate) ownPorts(socket, workspace string) (ports []int) {
	if started := g.startedRunner(); started != nil {
		return started.Ports(workspace)
	} else if g.options.Resident {
		return nil
	}
	conn, err := client.Dial(socket)
	if err != nil {
		return nil
	}
	defer conn.Close()
	var jobs []Job
	if answer, err := conn.Call("jobs", []byte("null"), time.Second); err != nil || json.Unmarshal(answer, &jobs) != nil {
		return nil
	}
	for _, job := range jobs {
		if job.Workspace == workspace && job.Tier != sandbox.Unconfined {
			ports = append(ports, job.Ports...)
		}
	}
	return ports
}
