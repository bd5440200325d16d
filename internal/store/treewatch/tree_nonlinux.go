//go:build !linux

package treewatch

// A tree is never watched here: kqueue takes a descriptor for each file, and FSEvents needs cgo.
type tree struct {
	root  string
	users int
}

func (*tree) changes(*Reader) Changes { return Changes{All: true} }
func (*tree) forget(*Reader)          {}
func (*tree) close()                  {}
