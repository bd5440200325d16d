package lease

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/gatekeeper/gatekeeper/envscrub"
)

// maxMaskedFiles bounds the work for a lent folder.
const maxMaskedFiles = 64

// setting finds key and value in INI, TOML, YAML, JSON, HCL and XML alike.
var setting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([A-Za-z_][\w.-]*)["']?[ \t]*[=:>][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'<{\[/][^\s"'<]*))`)
})

// maskFiles masks the secrets in a file, or in the files directly in a folder.
func (l *Lease) maskFiles(path string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		l.maskFile(path)
	}
	for _, entry := range entries[:min(len(entries), maxMaskedFiles)] {
		l.maskFile(filepath.Join(path, entry.Name()))
	}
}

func (l *Lease) maskFile(path string) {
	content := strings.TrimSpace(l.User.ReadFile(path))
	if len(content) >= 16 && !strings.ContainsAny(strings.TrimRight(content, "="), " \n=:\x00") {
		l.Mask(filepath.Base(path), content) // a file that is nothing but a token
	}
	for line := range strings.Lines(content) {
		l.maskSetting("url", strings.Trim(line, "\"', \r\n"))
		// In npm's files the key follows a host, whose port would pass for a value.
		if _, after, ok := strings.Cut(line, "/:"); ok && strings.HasPrefix(line, "//") {
			line = after
		}
		for _, match := range setting().FindAllStringSubmatch(line, -1) {
			l.maskSetting(match[1], strings.TrimRightFunc(match[2]+match[3]+match[4], unicode.IsSpace))
		}
	}
}

func (l *Lease) maskSetting(key, value string) {
	if name, ok := strings.CutPrefix(value, "${"); ok && strings.HasSuffix(name, "}") {
		return // a reference to a variable
	}
	_, secrets := envscrub.Scrub([]string{key + "=" + value}, nil)
	for _, secret := range secrets {
		l.Mask(key, secret)
	}
}
