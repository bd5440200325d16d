package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// withheld has the form of redact's placeholders, so that it is never written back.
const withheld = "[REDACTED-BY-GATEKEEPER:withheld]\n"

func doesMoreThanLook(e effect.Effect) bool {
	return opaque(e) || e.Kind != effect.Read && e.Kind != effect.List && e.Zone != effect.Stream
}

// standIn is what a search finds in a secret file. A dotenv file keeps its
// variables' names, or the search would say that they are set nowhere.
func standIn(path string) string {
	content, _ := filecache.Read(path, 64<<10)
	if !strings.Contains(filepath.Base(path), ".env") || len(content) == 0 {
		return withheld
	}
	var text strings.Builder
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		// The last line of wrapped base64 has an = too, with nothing of substance after it.
		if name != "" && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && strings.Trim(value, `="'`+"`") != "" {
			text.WriteString(name + "=" + withheld)
		} else {
			text.WriteString("\n")
		}
	}
	return text.String()
}

// copies reports whether a line that deletes a secret's folder could read the
// secret first: with another command, with git, or by moving it to another mount.
func copies(effects []effect.Effect, secret string) bool {
	return slices.ContainsFunc(effects, func(e effect.Effect) bool {
		switch {
		case e.Kind == effect.Read && e.Zone != effect.Stream && (e.Recursive || !isGit(e.Command)): // any path may hold a link to it
			return true
		case !beneath.Is(secret, e.Target) || secret == e.Target || removesWorktree(e.Command):
			return false
		case isGit(e.Command) && !e.Recursive: // it stays out of the work trees below its own
			repo := gitrepo.Find(filepath.Dir(secret))
			return repo == nil || len(repo.WorkTree) <= len(e.Target)
		}
		return e.Kind == effect.Delete && slices.ContainsFunc(effects, func(other effect.Effect) bool {
			return other.Command == e.Command && other.Kind == effect.Write && other.Zone != effect.Stream
		})
	})
}
