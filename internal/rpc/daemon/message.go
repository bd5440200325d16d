package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// A request without an ID is a notification, and gets no answer.
type request struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

// A message is a response or a notification of ours.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Result  any             `json:"result,omitempty"`
	Error   *client.Error   `json:"error,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
}

var nullID = json.RawMessage("null")

func errorf(code int, format string, args ...any) *client.Error {
	return &client.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// parseRequest gives a request that it refuses an ID to answer to.
func parseRequest(line []byte) (request, error) {
	// The decoder would repair such bytes, and another text than the caller's be judged.
	if !utf8.Valid(line) {
		return request{ID: nullID}, errorf(client.CodeParse, "the request is not valid UTF-8")
	}
	var r request
	err := json.Unmarshal(line, &r)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return request{ID: nullID}, errorf(client.CodeParse, "the request is not JSON: %v", err)
	}
	validID := r.ID == nil || !bytes.ContainsAny(r.ID[:1], "[{tf")
	if err == nil && validID && r.Version == "2.0" && r.Method != "" {
		return r, nil
	}
	if r.ID == nil || !validID {
		r.ID = nullID
	}
	return r, errorf(client.CodeInvalidRequest, `a request is one object on one line, with "jsonrpc":"2.0", a "method", and a number or string as "id"`)
}

// decode refuses a field that it doesn't know, which may be one meant to tighten.
func (r request) decode(params any) error {
	if r.Params == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(r.Params))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(params); err != nil {
		return errorf(client.CodeInvalidParams, "the params of %s: %s", r.Method, DescribeJSONError(err))
	}
	return nil
}

// DescribeJSONError says what was wrong with an object without naming Go's types.
func DescribeJSONError(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return "expected an object, found " + mismatch.Value
		}
		return fmt.Sprintf("%q can't be of type %s", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:], mismatch.Value)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}
