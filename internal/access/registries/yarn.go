package registries

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
)

// yarnPreload has Node read each copy in its original's place. Any other
// settings file that is hidden counts as empty, as it does for npm.
const yarnPreload = `const fs = require("fs"), copies = new Map(Object.entries(%s));
function standIn(file) {
  if (copies.has(file)) return copies.get(file);
  if (typeof file !== "string" || !/\/\.(npm|yarn)rc$/.test(file)) return file;
  try { fs.closeSync(fs.openSync(file)); } catch (error) { if (error.code === "EACCES") return "/dev/null"; }
  return file;
}
for (const name of ["readFile", "readFileSync"]) {
  const read = fs[name];
  fs[name] = (file, ...rest) => read(standIn(file), ...rest);
}
`

// redirectYarn serves a tool that has no setting for this. Yarn reads the files
// in every folder from the project's up to the root, and stops at one that it may not read.
func (f *Finder) redirectYarn(l *lease.Lease, copies map[string]string) error {
	table := map[string]string{}
	for original, copied := range copies {
		table[original] = copied
		if dir, err := filepath.EvalSymlinks(filepath.Dir(original)); err == nil {
			table[filepath.Join(dir, filepath.Base(original))] = copied
		}
	}
	encoded, err := json.Marshal(table)
	if err != nil {
		return err
	}
	preload, err := f.keepCopy(l, "yarn/preload.cjs", fmt.Sprintf(yarnPreload, encoded))
	l.Setenv("NODE_OPTIONS", strings.TrimSpace(l.Getenv("NODE_OPTIONS")+" --require "+strconv.Quote(preload)))
	return err
}
