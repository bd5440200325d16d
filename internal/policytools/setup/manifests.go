package setup

import (
	"cmp"
	"net"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

// A manifest says where one kind of file names folders, registries or variables.
type manifest struct {
	Files, Keys          names
	Format, Value, Gives string
	Writes               bool
}

func (s *survey) fromManifests() {
	for _, m := range s.known.Manifest {
		wanted := regexp.MustCompile(cmp.Or(m.Value, "(.+)"))
		for _, file := range s.filesNamed(m.Files) {
			text, ok := s.read(file)
			if !ok {
				continue
			}
			entries, err := entriesOf(m.Format, file, text)
			if err != nil {
				s.fault(file, err)
			}
			for _, e := range entries {
				if len(m.Keys) > 0 && !m.Keys.has(e.key) {
					continue
				}
				if groups := wanted.FindStringSubmatch(e.value); groups != nil {
					e.value = strings.Join(groups[1:], "")
					s.fromManifest(m, file, e)
				}
			}
		}
	}
}

func (s *survey) fromManifest(m manifest, file string, e entry) {
	switch source := place(file, e.line); m.Gives {
	case "folder":
		for _, folder := range s.foldersAt(path.Dir(file), e.value) {
			s.needFolder(folder, source, e.key, m.Writes)
		}
	case "registry":
		s.needRegistry(e.value, source)
	case "variable":
		s.needVariable(e.value, source)
	}
}

// foldersAt resolves a path or pattern that a manifest in dir holds.
func (s *survey) foldersAt(dir, written string) (resolved []string) {
	name := strings.ReplaceAll(written, `\`, "/")
	if rest, inHome := strings.CutPrefix(name+"/", "~/"); inHome {
		name = filepath.Join(s.Paths.Home(), rest)
	}
	dir = filepath.Join(s.Paths.Workspace(), dir)
	matches := []string{name}
	if parent, isPattern := strings.CutSuffix(name, "/*"); isPattern {
		parent, _ = pathguard.Resolve(dir, parent)
		entries, _ := os.ReadDir(parent)
		matches = nil
		for _, entry := range entries {
			if match := filepath.Join(parent, entry.Name()); s.isPackage(match) {
				matches = append(matches, match)
			}
		}
	}
	for _, match := range matches {
		if folder, err := pathguard.Resolve(dir, match); err == nil {
			resolved = append(resolved, folder)
		}
	}
	return resolved
}

var alwaysReadable = []effect.Zone{effect.Workspace, effect.Temp, effect.Cache, effect.System}

func (s *survey) needFolder(folder, source, detail string, writes bool) {
	if zone := s.Paths.Zone(folder); slices.Contains(alwaysReadable, zone) {
		return
	}
	if objection := s.vetPlace(folder); objection != "" {
		s.leaveOut(allowance.Read, folder, source, objection)
		return
	}
	if !s.isPackage(folder) {
		s.leaveOut(allowance.Read, folder, source, "there is no package at that path")
		return
	}
	s.propose(allowance.Read, folder, source, detail)
	if writes {
		s.propose(allowance.Write, folder, source, detail)
	}
}

// isPackage is also true of a package's archive.
func (s *survey) isPackage(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		return err == nil && info.Mode().IsRegular() && names{"*.tgz", "*.tar.gz", "*.whl"}.has(name)
	}
	entries, _ := os.ReadDir(name)
	for _, entry := range entries {
		if s.known.Folders.Markers.has(entry.Name()) {
			return true
		}
	}
	return false
}

func (s *survey) needRegistry(url, source string) {
	for _, server := range address.Servers(strings.TrimPrefix(url, "sparse+")) {
		switch {
		case server.Scheme != "http" && server.Scheme != "https", s.known.Public.Registries.has(server.Host):
		case address.IsLoopback(server.Host):
			s.proposePort(server.Port, source, "a registry")
		default:
			// With no port, the grant would cover whatever else that machine serves.
			s.propose(allowance.Host, net.JoinHostPort(server.Host, strconv.Itoa(server.Port)), source, "a registry")
		}
	}
}
