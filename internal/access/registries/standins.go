package registries

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// redirect leads a tool to the copy of its settings.
func (f *Finder) redirect(l *lease.Lease, file tools.Settings, copied string) error {
	for _, name := range file.Variables {
		l.Setenv(name, copied)
	}
	switch file.Redirect {
	case "maven":
		return f.redirectMaven(l, copied)
	case "gradle":
		return f.redirectGradle(l, copied)
	case "xdg":
		l.Setenv("XDG_CONFIG_DIRS", filepath.Dir(filepath.Dir(copied))+":"+cmp.Or(l.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg"))
	}
	return nil
}

// redirectMaven moves Maven's home, which works in every version and for its wrapper.
func (f *Finder) redirectMaven(l *lease.Lease, copied string) error {
	m2 := filepath.Dir(copied)
	l.Setenv("MAVEN_OPTS", strings.TrimSpace(l.Getenv("MAVEN_OPTS")+" -Duser.home="+filepath.Dir(m2)))
	return linkBack(m2, f.User.Path("~/.m2"), "repository/", "wrapper/", "toolchains.xml", "extensions.xml")
}

func (f *Finder) redirectGradle(l *lease.Lease, copied string) error {
	if home := l.Getenv("GRADLE_USER_HOME"); home != "" && home != f.gradleHome() {
		return nil // the workspace has a private one
	}
	l.Setenv("GRADLE_USER_HOME", filepath.Dir(copied))
	return linkBack(filepath.Dir(copied), f.gradleHome(),
		"caches/", "wrapper/", "jdks/", "native/", "daemon/", "workers/", "notifications/", ".tmp/", "init.d", "init.gradle", "init.gradle.kts")
}

// linkBack fills a stand-in for a tool's folder with links to the real one. A
// name that ends in a slash is a folder that the tool would make.
func linkBack(standIn, real string, names ...string) error {
	for _, name := range names {
		link := filepath.Join(standIn, name)
		if _, err := os.Lstat(link); err == nil {
			continue
		}
		if strings.HasSuffix(name, "/") {
			_ = os.Mkdir(filepath.Join(real, name), 0o755) // the tool reports a folder that it can't have
		}
		if err := os.Symlink(filepath.Join(real, name), link); err != nil && !os.IsExist(err) {
			return err
		}
	}
	return nil
}
