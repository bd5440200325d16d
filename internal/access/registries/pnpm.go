package registries

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// PinPnpmStore names the store that pnpm uses outside the sandbox. pnpm picks it by
// trying a hard link into its home folder. Refused that, it would make a second
// store in the workspace, and want to install everything afresh.
func (f *Finder) PinPnpmStore(l *lease.Lease, dir string, projects []string) {
	home := cmp.Or(l.Getenv("PNPM_HOME"), filepath.Join(cmp.Or(l.Getenv("XDG_DATA_HOME"), f.User.Path("~/.local/share")), "pnpm"))
	if device(home) != device(dir) || f.choosesPnpmStore(l, append(projects, dir)) {
		return
	}
	for _, name := range [...]string{"npm_config_store_dir", "pnpm_config_store_dir"} {
		l.Setenv(name, filepath.Join(home, "store"))
	}
}

// choosesPnpmStore reports whether the user or a project has a setting that a variable would overrule.
func (f *Finder) choosesPnpmStore(l *lease.Lease, dirs []string) bool {
	files := []string{f.npmrc(), f.User.Path("$XDG_CONFIG_HOME/pnpm/rc"), f.User.Path("$XDG_CONFIG_HOME/pnpm/config.yaml")}
	for _, dir := range slices.Compact(dirs) {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			files = append(files, dir+"/.npmrc", dir+"/pnpm-workspace.yaml")
		}
	}
	return l.Getenv("npm_config_store_dir")+l.Getenv("pnpm_config_store_dir") != "" || slices.ContainsFunc(files, func(file string) bool {
		text, _ := filecache.Read(file, 1<<20)
		return strings.Contains(string(text), "store-dir") || strings.Contains(string(text), "storeDir")
	})
}

// device returns that of path, or of the nearest folder above it that exists.
func device(path string) uint64 {
	var stat unix.Stat_t
	for unix.Stat(path, &stat) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return uint64(stat.Dev) //nolint:unconvert // Dev is an int32 on macOS.
}
