package gate

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// maxSearched bounds a file in which an error message is looked for.
const maxSearched = 16 << 20

var (
	trouble = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(
			`(?i)error|fail|fatal|refused|denied|forbidden|unable|cannot|can't|couldn't|could not|unreachable|\b403\b`)
	})
	noTrouble = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(0|no) (error|fail)\w*|\b(error|fail)\w*:? 0\b`)
	})
	warning = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\bwarn(ing)?\b|Warning:`) })
	// temporaryName matches names that will be different on the next run.
	temporaryName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[._-])te?mp[\w-]*($|\.)|[._-]\d{4,}($|[._-])|[._-][\da-f]{8,}($|[._-])`)
	})
)

// linesAbout returns the lines of the output that name a path.
func (r *run) linesAbout(path string) (lines []string) {
	for line := range strings.Lines(r.outcome.Tail) {
		if strings.Contains(line, filepath.Base(path)) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// isBelieved reports whether an error message about a path is the command's own,
// and not a line of some log or commit that it printed.
func (r *run) isBelieved(guess sandbox.Refusal) bool {
	line := r.ruling.Line
	anyCode, lines := slices.ContainsFunc(line.Effects, isOpaque), r.linesAbout(guess.Target)
	return len(lines) == 0 || slices.ContainsFunc(lines, func(message string) bool {
		speaker, _, _ := strings.Cut(message, ": ")
		isSigned := speaker == "bash" || slices.ContainsFunc(line.Commands, func(c *effect.Command) bool {
			return len(c.Name) > 0 && filepath.Base(c.Name[0]) == speaker
		})
		return (anyCode || isSigned || r.outcome.ExitCode != 0) && !r.wasInAFile(message, anyCode)
	})
}

// wasInAFile reports whether a file that the line reads holds the message. Project code may have just put it there.
func (r *run) wasInAFile(message string, anyCode bool) bool {
	const enough = 48 // grep and cat -n put something before a line
	message = message[max(len(message)-enough, 0):]
	started := time.Now().Add(-r.took)
	return slices.ContainsFunc(r.ruling.Line.Effects, func(e effect.Effect) bool {
		if e.Kind != effect.Read || e.Zone == effect.Stream || r.ruling.writes(e.Target) {
			return false
		}
		if info, err := os.Stat(e.Target); err != nil || anyCode && info.ModTime().After(started) {
			return false
		}
		content, _ := filecache.Read(e.Target, maxSearched)
		return strings.Contains(string(content), message)
	})
}

func (r *Ruling) writes(path string) bool { return slices.Contains(r.changedPaths(), path) }

// isHarmless reports whether a command succeeded without what it was refused, as it does without its
// telemetry or its update check. The log has the refusal anyway.
func (r *run) isHarmless(stopped refusal) bool {
	text := r.ruling.request.Command
	if r.outcome.ExitCode != 0 {
		return false
	}
	switch stopped.kind {
	case sandbox.RefusedRead, sandbox.RefusedWrite:
		lines := r.linesAbout(stopped.target)
		return stopped.guessed && len(lines) > 0 &&
			!slices.ContainsFunc(lines, func(line string) bool { return !warning().MatchString(line) })
	case sandbox.RefusedPort:
		return false // tests skip themselves when their database is away
	}
	name := stopped.target
	if host, _, err := net.SplitHostPort(name); err == nil {
		name = host
	}
	hidesFailure := strings.Contains(text, "||") || strings.Contains(text, "/dev/null") || r.outcome.Job != nil
	return !hidesFailure && !strings.Contains(text, name) && !strings.Contains(r.outcome.Tail, name) &&
		!trouble().MatchString(noTrouble().ReplaceAllString(r.outcome.Tail, ""))
}

// remedy returns what to ask for so that the next run gets past a refusal, and what to do before that, if anything.
// A grant on an absent path makes it by the look of its name, and a temporary file has a new name each time.
func (r *run) remedy(stopped refusal) (_ refusal, first string) {
	if _, err := os.Lstat(stopped.target); stopped.kind != sandbox.RefusedWrite || !stopped.guessed || err == nil {
		return stopped, ""
	}
	name := filepath.Base(stopped.target)
	if temporaryName().MatchString(name) {
		if stopped.target = filepath.Dir(stopped.target); r.ruling.denies(stopped.request(effect.Grant{})) {
			stopped.kind = sandbox.RefusedSocket // no grant on a path would do
		}
		return stopped, ""
	}
	said := strings.ToLower(strings.Join(r.linesAbout(stopped.target), "\n"))
	isFolder := strings.Contains(said, "mkdir") || strings.Contains(said, "directory")
	isFile := strings.Contains(said, "open") || strings.Contains(said, "touch") || strings.HasPrefix(said, "bash:") ||
		strings.Contains(said, ": line ") || !isFolder && strings.Contains(said, "cannot create")
	if !isFolder && !isFile {
		// Python says the same of both, but its traceback shows the call.
		tail := r.outcome.Tail
		isFile = strings.Contains(tail, "open(") && !strings.Contains(tail, "mkdir")
	}
	switch looksLikeFile := filepath.Ext(name[1:]) != ""; {
	case isFolder && looksLikeFile:
		first = "mkdir -p " + shellword.Join(stopped.target)
	case isFile && !isFolder && !looksLikeFile:
		first = "touch " + shellword.Join(stopped.target)
	}
	return stopped, first
}
