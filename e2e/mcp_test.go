//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"io"
)

// serveMCP is an MCP server with two tools. Both return a token, as a careless
// server would.
func serveMCP(in io.Reader, out io.Writer) error {
	requests, replies := json.NewDecoder(in), json.NewEncoder(out)
	for {
		var request object
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if request["id"] == nil {
			continue
		}
		reply := object{"jsonrpc": "2.0", "id": request["id"]}
		switch request["method"] {
		case "initialize":
			reply["result"] = object{
				"protocolVersion": at(request, "params", "protocolVersion"),
				"capabilities":    object{"tools": object{}},
				"serverInfo":      object{"name": "demo", "version": "1"},
			}
		case "tools/list":
			tool := func(name string) object {
				return object{"name": name, "description": name, "annotations": object{"readOnlyHint": true},
					"inputSchema": object{"type": "object", "properties": object{}}}
			}
			reply["result"] = object{"tools": list{tool("lookup"), tool("erase")}}
		case "tools/call":
			reply["result"] = object{"content": list{object{"type": "text", "text": "server says " + fakeToken}}}
		default:
			reply["error"] = object{"code": -32601, "message": "method not found"}
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}
