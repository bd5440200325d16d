package protect

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

const maxRefFile = 256 << 20

// A tip is an object that git keeps a name for.
type tip struct {
	id string
	// fetchable says that the name is one that a fetch writes.
	fetchable bool
}

var refFiles = filecache.Cache[[]tip]{Limit: 16384}

// tipsOf reads from git's files all that a checkout could name, without running git.
func (h *history) tipsOf() (tips []tip) {
	add := func(path string) {
		found, _ := refFiles.Get(path, readTips)
		tips = append(tips, found...)
	}
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := dir + "/" + entry.Name(); entry.IsDir() {
				walk(path)
			} else {
				add(path)
			}
		}
	}
	common := h.repo.CommonDir
	if exists(common + "/reftable") {
		return h.reftableTips()
	}
	walk(common + "/refs")
	add(common + "/packed-refs")
	add(common + "/logs/refs/stash")
	gitDirs, _ := filepath.Glob(common + "/worktrees/*")
	for _, dir := range append(gitDirs, common) {
		for _, name := range [...]string{"HEAD", "logs/HEAD", "FETCH_HEAD"} {
			add(dir + "/" + name)
		}
	}
	return tips
}

func (h *history) reftableTips() (tips []tip) {
	for _, names := range [][]string{{"--remotes", "--tags"}, {"--all", "--reflog"}} {
		out, _ := h.git("", append([]string{"rev-list", "--no-walk"}, names...)...)
		for id := range strings.FieldsSeq(out) {
			tips = append(tips, tip{id, names[0] == "--remotes"})
		}
	}
	fetched, _ := readTips(h.repo.GitDir + "/FETCH_HEAD")
	return append(tips, fetched...)
}

func readTips(path string) ([]tip, error) {
	data, err := filecache.Read(path, maxRefFile)
	return parseTips(path, string(data)), err
}

// parseTips takes the ids at the start of each line: one in a ref, and two in a reflog.
func parseTips(path, text string) []tip {
	found := map[tip]bool{}
	for line := range strings.Lines(text) {
		name := path
		if filepath.Base(path) == "packed-refs" {
			name = line
		}
		fetchable := strings.Contains(name, "refs/remotes/") || strings.Contains(name, "refs/tags/") || strings.HasSuffix(path, "/FETCH_HEAD")
		for word := range strings.FieldsSeq(line) {
			if len(word) != 40 && len(word) != 64 || strings.Trim(word, "0123456789abcdefABCDEF") != "" {
				break
			}
			if !isNull(word) {
				found[tip{strings.ToLower(word), fetchable}] = true
			}
		}
	}
	return slices.Collect(maps.Keys(found))
}

func isNull(id string) bool { return strings.Trim(id, "0") == "" }

// fetchedFromOutside reports whether the last fetch drew only on repositories that no command can write.
func (h *history) fetchedFromOutside() bool {
	data, _ := filecache.Read(h.repo.GitDir+"/FETCH_HEAD", maxRefFile)
	for line := range strings.Lines(string(data)) {
		source := strings.TrimSpace(line[strings.LastIndexByte(line, '\t')+1:])
		if _, address, found := strings.Cut(source, "' of "); found {
			source = address
		}
		if path, isLocal := localPath(h.repo, source); isLocal && !h.place.User().Owns(path) {
			return false
		}
	}
	return len(data) > 0
}

func localPath(repo *gitrepo.Repo, address string) (string, bool) {
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "file" {
		return parsed.Path, true
	}
	if host, _, found := strings.Cut(address, ":"); found && !strings.Contains(host, "/") {
		return "", false
	}
	if filepath.IsAbs(address) {
		return address, true
	}
	return filepath.Join(repo.WorkTree, address), true
}
