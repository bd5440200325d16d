package registries

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// cacheVersion is part of every key, so that no release reads another's entries.
const cacheVersion = "1"

// An answer is what a tool or a registry said, and for how long that holds.
type answer struct {
	sources
	// Files maps the files that it depends on to their stamps.
	Files   map[string]string `json:"files,omitempty"`
	Expires time.Time         `json:"expires,omitzero"`
}

// dependsOn records files as they are now, whether or not they exist.
func (a *answer) dependsOn(paths ...string) {
	if a.Files == nil {
		a.Files = map[string]string{}
	}
	for _, path := range paths {
		if _, known := a.Files[path]; !known && path != "" {
			a.Files[path] = stampOf(path)
		}
	}
}

func (a *answer) holds() bool {
	for path, stamp := range a.Files {
		if stamp == "" || stamp != stampOf(path) {
			return false
		}
	}
	return a.Expires.IsZero() || time.Now().Before(a.Expires)
}

// stampOf returns "" for a file so fresh that it could change again unseen.
func stampOf(path string) string {
	stamp, err := filecache.Stat(path)
	if err == nil && !stamp.Settled() {
		return ""
	}
	return fmt.Sprint(stamp)
}

// cached returns the answer stored under key if it still holds, and otherwise asks.
func (f *Finder) cached(key []string, ask func(*answer) error) (sources, error) {
	file := filepath.Join(f.CacheDir, "registries", digest(key...)+".json")
	var kept, fresh answer
	if data, err := filecache.Read(file, 1<<20); err == nil && json.Unmarshal(data, &kept) == nil && kept.holds() {
		return kept.sources, nil
	}
	if err := ask(&fresh); err != nil {
		return sources{}, err
	}
	if data, err := json.Marshal(fresh); err == nil {
		_ = writeWhole(file, data) // with a read-only home, the tool is asked each time
	}
	return fresh.sources, nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(cacheVersion + "\x00" + strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// writeWhole never lets another process see half a file.
func writeWhole(file string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(file, data)
}
