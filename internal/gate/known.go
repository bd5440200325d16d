package gate

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

// searchLasts is how long a search for secret files serves, so that a batch of requests shares one.
const searchLasts = 100 * time.Millisecond

// knownSecrets adds the values in a workspace's secret files to all that is logged or shown of a request.
// A search of the workspace is too slow for each decision, so most cost one stat for each file found before.
type knownSecrets struct {
	mu       sync.Mutex
	files    []string
	searched time.Time

	// masking is site with a redactor for the files, as they were at stamps.
	site, masking *site
	stamps        []filecache.Stamp
}

// withSecretFiles returns s with a redactor that also knows the workspace's secret files.
func (g *Gate) withSecretFiles(s *site, request Request) *site {
	k := s.known
	k.mu.Lock()
	due := k.searched.IsZero() && g.options.Resident || time.Since(k.searched) > searchLasts && mayHoldSecret(request.summary())
	k.mu.Unlock()
	if due {
		k.found(s.paths.Layout().Secrets)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.site != s { // a new file at the top of the workspace makes a new site
		k.files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(k.files, secretsAtTop(s.paths)))))
	}
	stamps, settled := make([]filecache.Stamp, len(k.files)), true
	for i, file := range k.files {
		stamps[i], _ = filecache.Stat(file)
		settled = settled && stamps[i].Settled()
	}
	if k.site != s || k.stamps == nil || !slices.Equal(stamps, k.stamps) {
		masking := *s
		masking.redactor = g.redactorFor(s, pathguard.Layout{Secrets: k.files})
		if k.site, k.masking, k.stamps = s, &masking, stamps; !settled {
			k.stamps = nil
		}
	}
	return k.masking
}

// found takes the result of a search.
func (k *knownSecrets) found(files []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.files, k.searched = files, time.Now()
}

func secretsAtTop(paths *pathguard.Guard) (files []string) {
	entries, _ := os.ReadDir(paths.Workspace())
	for _, entry := range entries {
		path := filepath.Join(paths.Workspace(), entry.Name())
		if !entry.IsDir() && paths.Classify(effect.Read, path, false) == effect.Secret {
			files = append(files, path)
		}
	}
	return files
}

// mayHoldSecret reports whether text has a word with both letters and digits, which is worth a new search.
func mayHoldSecret(text string) bool {
	const shortest = 6
	length, letters, digits := 0, false, false
	for _, c := range []byte(text) {
		if c <= ' ' || c == '/' {
			length, letters, digits = 0, false, false
			continue
		}
		length, letters, digits = length+1, letters || (c|0x20)-'a' < 26, digits || c-'0' < 10
		if length >= shortest && letters && digits {
			return true
		}
	}
	return false
}
