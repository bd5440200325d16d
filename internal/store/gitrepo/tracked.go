package gitrepo

// TrackedNames returns the paths in the index, from the work tree's root, or none if it can't be read.
// The caller must not change them.
func (r *Repo) TrackedNames() []string {
	if r == nil || r.WorkTree == "" {
		return nil
	}
	index, err := indexes.Get(r.GitDir+"/index", r.loadIndex)
	if err != nil {
		return nil
	}
	return index.names
}
