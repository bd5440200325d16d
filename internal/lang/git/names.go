package git

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/gatekeeper/gatekeeper/internal/lang/address"
)

// A Refspec is an argument of push or fetch.
type Refspec struct {
	Forces, Deletes bool
	// Branch is the branch, or pattern of branches, that it stores into. It is empty for any other ref.
	Branch string
}

// ParseRefspec reads [+]source[:destination].
func ParseRefspec(text string) Refspec {
	spec := Refspec{Forces: len(text) > 1 && text[0] == '+', Deletes: len(text) > 1 && text[0] == ':'}
	_, destination, _ := strings.Cut(text, ":")
	if branch := strings.TrimPrefix(destination, "refs/heads/"); !strings.HasPrefix(branch, "refs/") {
		spec.Branch = branch
	}
	return spec
}

// IsPathspec reports whether a word can only name files, since no branch may be called so.
func IsPathspec(name string) bool {
	return strings.ContainsAny(name, "*?[") || strings.HasPrefix(name, ":") || strings.HasPrefix(name, ".") ||
		strings.HasSuffix(name, "/") || path.IsAbs(name)
}

// RemoteHelper returns the transport of an address such as ext::command.
func RemoteHelper(url string) (transport string, ok bool) {
	transport, _, ok = strings.Cut(url, "::")
	return transport, ok && !strings.ContainsAny(transport, "/[")
}

// PrintsOnlyRefs reports whether git prints only commit ids or a branch's name for these arguments.
func PrintsOnlyRefs(args string) bool {
	return args == "branch --show-current" || args == "rev-parse --abbrev-ref HEAD" ||
		strings.HasPrefix(args, "merge-base ") ||
		(strings.HasPrefix(args, "rev-") || strings.Contains(args, "%")) && printsCommits().MatchString(args)
}

// Address returns the host and port of a git URL. The host is empty for a local path.
func Address(url string) (host, port string) {
	scheme, place := address.Authority(url)
	if scheme == "file" || scheme == "" && !address.IsRemote(url) {
		return "", ""
	}
	host, port = address.SplitHost(place[strings.LastIndexByte(place, '@')+1:])
	if scheme == "" {
		port = ""
	}
	if port == "" {
		port = map[string]string{"https": "443", "http": "80", "git": "9418"}[scheme]
	}
	if port == "" {
		port = "22"
	}
	return strings.ToLower(host), port
}

// LooksLikeFile goes by the name, which is all that tells in a directory that is unknown or not there yet.
func LooksLikeFile(name string) bool {
	branchFolders := []string{"origin", "upstream", "feature", "feat", "fix", "chore", "dependabot", "renovate"}
	if folder, _, _ := strings.Cut(name, "/"); slices.Contains(branchFolders, folder) {
		return false
	}
	base, extension := path.Base(name), strings.TrimPrefix(path.Ext(name), ".")
	if extension == "" {
		return unicode.IsUpper(rune(base[0])) && strings.HasSuffix(base, "file") || base == "LICENSE" || base == "README"
	}
	// Branches and tags end in .x, .1 or .rc1.
	return extension != "x" && unicode.IsLower(rune(extension[0])) && !strings.Contains(extension, "-") &&
		!strings.HasPrefix(extension, "rc") && !strings.HasPrefix(extension, "dev") &&
		!strings.HasPrefix(extension, "post")
}

// HoldsHistory reports whether a path is one of git's own records of work. A stale lock is none.
func HoldsHistory(file string) bool {
	_, inside, _ := strings.Cut(file, "/.git/")
	first, _, _ := strings.Cut(inside, "/")
	records := []string{"refs", "packed-refs", "reftable", "logs", "objects", "index", "HEAD", "worktrees", "modules"}
	return slices.Contains(records, first) && !strings.HasSuffix(file, ".lock")
}

// printsCommits matches the arguments with which git prints only commit ids.
// rev-parse repeats a name that it can't resolve.
var printsCommits = sync.OnceValue(func() *regexp.Regexp {
	const name = `\w[\w/~^-]*(\.\w[\w/~^-]*)*`
	const choice = `( (-\d+|-n \d+|--(reverse|no-merges|first-parent|count)|` + name + `(\.\.\.?` + name + `)?))*`
	return regexp.MustCompile(`^(rev-parse( --short| --verify)* ` + name + `|rev-list` + choice +
		`|log` + choice + ` '?--(format=|pretty=(format:)?)%[hH]'?` + choice + `)$`)
})
