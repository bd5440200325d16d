package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// maxBody bounds what is read of a request before it is judged.
const maxBody = 1 << 20

// A Limit holds a secret to what was decided.
type Limit interface {
	// Check says what is wrong with a request. It puts back what it reads of the body.
	Check(*http.Request) error
	// Saw is shown the answer to a request that passed.
	Saw(*http.Response)
	// String says what is permitted, as a verb: "read".
	String() string
}

var errWrites = errors.New("that request could change something")

// Downloads is the limit of a registry's token.
type Downloads struct{}

func (Downloads) String() string     { return "download" }
func (Downloads) Saw(*http.Response) {}

// Check also lets npm ask for advisories, which it does by POST.
func (Downloads) Check(r *http.Request) error {
	_, audit, _ := strings.Cut(plainPath(r), "/-/npm/v1/security/")
	if isRead(r) || r.Method == http.MethodPost && slices.Contains([]string{"advisories/bulk", "audits", "audits/quick"}, audit) {
		return nil
	}
	return errWrites
}

// Reads is the limit of a forge's token: GET, GraphQL queries, and git's fetches.
type Reads struct{}

func (Reads) String() string     { return "read" }
func (Reads) Saw(*http.Response) {}

// Check implements Limit.
func (Reads) Check(r *http.Request) error {
	switch at := plainPath(r); {
	case isRead(r):
		// Some servers run a document that comes in the URL.
		if strings.Contains(strings.ToLower(r.URL.Path), "graphql") {
			for _, parameter := range parameters(r) {
				if parameter[0] == "query" {
					if err := checkDocument(parameter[1]); err != nil {
						return err
					}
				}
			}
		}
		return nil
	case r.Method == http.MethodPost && (at == "/graphql" || at == "/api/graphql"):
		return checkGraphQL(r)
	}
	return new(Git).Check(r)
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// checkMethod refuses the ways in which frameworks let one method stand for another.
func checkMethod(r *http.Request) error {
	for name := range r.Header {
		if strings.Contains(strings.ToLower(name), "method") {
			return fmt.Errorf("the header %.50s could change the request's method", name)
		}
	}
	for _, parameter := range parameters(r) {
		if name := strings.ToLower(parameter[0]); strings.HasSuffix(name, "_method") || strings.Contains(name, "-method") {
			return fmt.Errorf("the parameter %.50s could change the request's method", name)
		}
	}
	if isRead(r) && r.ContentLength != 0 {
		if n, _ := io.ReadFull(r.Body, make([]byte, 1)); n > 0 {
			return errors.New("a read has no body")
		}
	}
	return nil
}

// parameters reads the query as the most lenient server would.
func parameters(r *http.Request) (pairs [][2]string) {
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		texts := [2]string{name, value}
		for i, text := range texts {
			if decoded, err := url.QueryUnescape(text); err == nil {
				texts[i] = decoded
			}
		}
		pairs = append(pairs, texts)
	}
	return pairs
}

// plainPath returns the request's path, or "" if there is a query or if servers could disagree on what it names.
func plainPath(r *http.Request) string {
	at := r.URL.Path
	odd := func(c rune) bool { return c < ' ' || strings.ContainsRune(`\;?#%`, c) }
	if r.URL.RawQuery != "" && !isRead(r) || path.Clean(at) != at || strings.ContainsFunc(at, odd) ||
		strings.Count(at, "/") != strings.Count(r.URL.EscapedPath(), "/") {
		return ""
	}
	return at
}

// readJSON returns the fields of the request's object, or of each in a batch. The server gets them written afresh,
// so that it can't pick another of two fields with one name.
func readJSON(r *http.Request) (objects []map[string]json.RawMessage, err error) {
	kind, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	charset := strings.ToLower(options["charset"])
	if len(r.Header["Content-Type"]) != 1 || !strings.HasSuffix(kind, "json") || charset != "" && charset != "utf-8" ||
		len(r.Header["Content-Encoding"]) > 0 {
		return nil, errors.New("its body is not declared as plain JSON")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil || len(body) > maxBody {
		return nil, errors.New("its body is cut short or larger than 1 MiB")
	}
	var whole any = &objects
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		objects = make([]map[string]json.RawMessage, 1)
		whole = &objects[0]
	}
	if err = json.Unmarshal(body, whole); err == nil {
		body, err = json.Marshal(whole)
	}
	if err != nil || len(objects) == 0 {
		return nil, errors.New("its body is not a JSON object")
	}
	r.Body, r.ContentLength, r.TransferEncoding = readCloser{bytes.NewReader(body), r.Body}, int64(len(body)), nil
	return objects, nil
}

// textField returns a field of an object, unless a server that ignores case could take another for it.
func textField(object map[string]json.RawMessage, name string) (text string) {
	for other := range object {
		if other != name && strings.EqualFold(other, name) {
			return ""
		}
	}
	_ = json.Unmarshal(object[name], &text)
	return text
}
