package gate

import (
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// withheld has the form of redact's placeholders, so that it is never written back.
const withheld = "[REDACTED-BY-GATEKEEPER:withheld]\n"

func doesMoreThanLook(e effect.Effect) bool {
	return isOpaque(e) || e.Kind != effect.Read && e.Kind != effect.List && e.Zone != effect.Stream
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
