package toolchains

import (
	"regexp"
	"strings"
	"sync"
)

var (
	xmlComment = lazily(`(?s)<!--.*?-->`)
	// nuGetSections are those that hold no login by their nature.
	nuGetSections = sync.OnceValue(func() *regexp.Regexp {
		var sections []string
		for name := range strings.FieldsSeq(`packageSources disabledPackageSources packageSourceMapping auditSources
			config packageRestore fallbackPackageFolders trustedSigners`) {
			sections = append(sections, "<"+name+`\s*>.*?</`+name+`\s*>`)
		}
		return regexp.MustCompile(`(?is)` + strings.Join(sections, "|"))
	})
	// The command has a proxy of its own.
	nuGetProxy = lazily(`(?is)<add\s[^>]*key\s*=\s*["'](?:https?|no)_proxy[^>]*>(?:\s*</add\s*>)?`)
	urlLogin   = lazily(`://[^/"'\s]*@`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// cleanNuGet returns a NuGet.Config with its sources and preferences, and no login.
func cleanNuGet(text []byte) []byte {
	cleaned := []byte("<configuration>\n")
	for _, section := range nuGetSections().FindAll(xmlComment().ReplaceAll(text, nil), -1) {
		section = urlLogin().ReplaceAll(nuGetProxy().ReplaceAll(section, nil), []byte("://"))
		cleaned = append(append(cleaned, section...), '\n')
	}
	return append(cleaned, "</configuration>\n"...)
}
