package inject

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/egress"
)

// A Secret is a value, and what may be done with it.
type Secret struct {
	// Bundle names it in notes.
	Bundle string
	Value  string
	Sites  []Site
	// AnyHeader has it swapped in a header of the vendor's choosing, and not just in Authorization.
	AnyHeader bool
	// Limit is nil where any request may have it.
	Limit Limit
}

type secret struct {
	Secret
	placeholder string
	spellings   []swap
}

// Add returns the placeholder for a secret. After Start, its sites must be open already.
func (in *Injector) Add(s Secret) (placeholder string) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.transports == nil {
		in.Open(s.Sites...)
	}
	for _, known := range in.secrets {
		if known.Bundle == s.Bundle && known.Value == s.Value {
			placeholder = known.placeholder
			if slices.Equal(known.Sites, s.Sites) {
				return placeholder
			}
		}
	}
	if placeholder == "" {
		placeholder = newPlaceholder(s.Value)
	}
	in.secrets = append(in.secrets, &secret{s, placeholder, spellingsOf(s.Value, placeholder)})
	return placeholder
}

// Holds reports whether value is one of the secrets, and so must not reach the command another way.
func (in *Injector) Holds(value string) bool {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return slices.ContainsFunc(in.secrets, func(s *secret) bool { return s.Value == value })
}

// newPlaceholder keeps a token's length, so that masking changes no response's size,
// and a prefix such as "sk-", which clients check.
func newPlaceholder(value string) string {
	size, prefix := len(value), ""
	if size < 12 {
		size = 24
	}
	if end := strings.IndexAny(value, "-_"); size >= 32 && end >= 2 && end <= 6 {
		if strings.Trim(value[:end], "abcdefghijklmnopqrstuvwxyz") == "" {
			prefix = value[:end+1]
		}
	}
	text := prefix
	for len(text) < size {
		text += rand.Text()
	}
	return text[:size]
}

func (s *secret) isFor(t egress.Target, scheme string) bool {
	return slices.ContainsFunc(s.Sites, func(site Site) bool {
		return site.Plain == (scheme == "http") && egress.Hosts{site.Host}.Match(t)
	})
}

// mayBeIn leaves out the headers that servers keep or show to others, which would be a way to copy the secret.
func (s *secret) mayBeIn(header string) bool {
	if !s.AnyHeader {
		return header == "Authorization"
	}
	return !slices.ContainsFunc([]string{
		"Accept", "Cache-", "Content-", "Forwarded", "From", "Idempotency-", "If-", "Link", "Location", "Origin", "Range",
		"Referer", "Trace", "User-Agent", "Via", "X-Amz-Meta-", "X-Correlation-", "X-Forwarded-", "X-Request-",
	}, func(start string) bool { return strings.HasPrefix(header, start) })
}

// putIn swaps the placeholder in a header's value, also inside the base64 of a Basic login.
func (s *secret) putIn(value string) string {
	if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
		login, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err == nil && strings.Contains(string(login), s.placeholder) {
			swapped := strings.Replace(string(login), s.placeholder, s.Value, 1)
			return scheme + " " + base64.StdEncoding.EncodeToString([]byte(swapped))
		}
	}
	return strings.Replace(value, s.placeholder, s.Value, 1)
}

// An exchange is one request on its way.
type exchange struct {
	// header has the secrets in place.
	header http.Header
	sent   []*secret
	// masks lead from every secret back to its placeholder.
	masks []swap
}

func (in *Injector) prepare(r *http.Request, t egress.Target) *exchange {
	in.mutex.Lock()
	secrets := in.secrets
	in.used = true
	in.mutex.Unlock()

	x := &exchange{header: r.Header.Clone()}
	var misplaced []*secret
	for _, s := range secrets {
		x.masks = append(x.masks, s.spellings...)
		wanted, sent := strings.Contains(r.URL.RequestURI(), s.placeholder), false
		for name, values := range x.header {
			for i, value := range values {
				swapped := s.putIn(value)
				if wanted = wanted || swapped != value; swapped != value && s.isFor(t, r.URL.Scheme) && s.mayBeIn(name) {
					values[i], sent = swapped, true
				}
			}
		}
		if sent {
			x.sent = append(x.sent, s)
		} else if wanted {
			misplaced = append(misplaced, s)
		}
	}
	if len(misplaced) > 0 && len(x.sent) == 0 {
		in.note("a placeholder went to %s://%s as it was: the %s credential is only put in the login headers of "+
			"requests to its own hosts", r.URL.Scheme, t, misplaced[0].Bundle)
	}
	// A Basic login goes back to the very text that the command sent, which Git LFS then sends again.
	for name, values := range x.header {
		for i, value := range values {
			scheme, real, _ := strings.Cut(value, " ")
			if _, fake, _ := strings.Cut(r.Header[name][i], " "); strings.EqualFold(scheme, "Basic") && real != fake {
				x.masks = slices.Insert(x.masks, 0, newSwap(real, fake))
			}
		}
	}
	return x
}
