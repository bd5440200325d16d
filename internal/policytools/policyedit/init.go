package policyedit

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/policies"
)

//go:embed starter.toml
var starter string

// Init writes a short, commented policy: the project's, or the user's if forUser
// is set or the environment names that file. It never replaces one.
func Init(out io.Writer, here policies.Sources, forUser bool, preset string) error {
	dirs, err := locations.For(here.Env)
	if err != nil {
		return err
	}
	file, next := dirs.UserPolicy, ""
	if !forUser && !dirs.UserPolicyNamed {
		if file, err = projectFile(here); err != nil {
			return fmt.Errorf("%w, or use --user for your own policy", err)
		}
		next = " It can only tighten your own policy until you run `gatekeeper trust`."
	}
	text := starter
	if preset != "" {
		text = strings.Replace(text, `#preset = "standard"`, "preset = "+tomldoc.Quote(preset), 1)
	}
	var fault *tomldoc.Error
	if _, err := policies.Load(policies.Sources{Env: here.Env, UserText: []byte(text), UserOnly: true}); errors.As(err, &fault) {
		return errors.New(fault.Message)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	created, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already, and is left as it is", file)
	} else if err != nil {
		return err
	}
	if err := errors.Join(created.Close(), atomicfile.Replace(file, []byte(text))); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	fmt.Fprintf(out, "Wrote %s.%s\n", file, next)
	return nil
}

func projectFile(here policies.Sources) (string, error) {
	if here.Workspace == "" {
		return "", errors.New("this folder is no project: change to one first")
	}
	return filepath.Join(here.Workspace, locations.ProjectPolicy), nil
}
