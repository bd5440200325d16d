package allowlist

import (
	"path"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/lang/shebang"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// move deals with the source of a move, which leaves its place but loses nothing.
func (em *emitter) move(source word) {
	first := len(em.line.Effects)
	em.touch(effect.Delete, source, true)
	kept := em.line.Effects[:first]
	for _, e := range em.line.Effects[first:] {
		if e.Kind != effect.Discard {
			e.Recursive = e.Recursive && e.Zone != ""
			e.Detail = "moves" + strings.TrimPrefix(e.Detail, "deletes")
			kept = append(kept, e)
		}
	}
	em.line.Effects = kept
}

// linkTarget deals with what a new link points at. Using the link is judged by
// where it leads, so making one only matters where that would pass a secret off as something else.
func (in *invocation) linkTarget(target word) {
	if in.given("-s") {
		in.checkForSecret(target)
	} else {
		in.touch(effect.Read, target, false)
		in.touch(effect.Write, target, false)
	}
}

// destination deals with where a copy, move or link goes.
func (in *invocation) destination(w word) {
	if address.IsRemote(w.Text) {
		in.location(w)
		return
	}
	sources := in.operands
	if last := len(in.roles.roles) - 1; last >= 0 && in.roles.roles[last] == roleDestination && len(sources) > 0 {
		sources = sources[:len(sources)-1]
	}
	target, ok := in.resolve(w, true)
	if !ok || w.Kind == shellparse.Pattern || len(sources) == 0 {
		in.touch(effect.Write, w, false)
		return
	}
	intoFolder := !in.given("--no-target-directory", "--no-dereference") && (isDir(target) || strings.HasSuffix(w.Text, "/") || len(sources) > 1)
	for _, source := range in.expandPatterns(sources) {
		arrival := w
		if intoFolder {
			arrival = part(w, w.Text+"/"+path.Base(plain(source)))
		}
		origin, known := in.resolve(source, false)
		in.arrive(arrival, source, origin, known && isDir(origin))
	}
}

// arrive records one file that is copied, moved or linked to a place.
func (in *invocation) arrive(place, source word, origin string, isFolder bool) {
	how := in.roles.roles[0]
	file, ok := in.resolve(place, how != roleLink && how != roleMove)
	if !ok {
		in.touch(effect.Write, place, false)
		return
	}
	text, hasText := in.files.texts[origin]
	in.touchFile(effect.Write, file, isFolder && how != roleLink, place)
	switch {
	case how == roleLink && opaque(source):
		put(&in.files.links, file, "")
	case how == roleLink && !path.IsAbs(source.Text) && !in.given("--relative") && in.given("-s"):
		put(&in.files.links, file, path.Dir(file)+"/"+plain(source))
	case how == roleLink:
		put(&in.files.links, file, origin)
	case origin == "":
	case in.files.faults[origin] != nil:
		put(&in.files.faults, file, in.files.faults[origin])
	case hasText:
		in.files.store(file, text)
	default:
		if target, isLink := in.files.links[origin]; isLink {
			put(&in.files.links, file, target)
		} else if how == roleMove {
			put(&in.files.origins, file, origin)
			if isFolder && in.isTrackedFolder(origin) {
				for dir := path.Dir(file); len(dir) > 1; dir = path.Dir(dir) {
					put(&in.files.holders, dir, true)
				}
			}
		}
		if start := in.files.head(origin); !isFolder && shebang.IsShell(start) &&
			(strings.HasPrefix(start, "#!") || strings.HasSuffix(file, ".sh")) {
			if script, _ := in.inherit(file, origin); script != "" {
				in.files.store(file, shellparse.NewWord(script))
			}
		}
	}
}
