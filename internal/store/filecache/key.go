package filecache

import (
	"encoding/binary"
)

// Key returns the stamp in a form that can be stored. Equal stamps have equal keys.
func (s Stamp) Key() string {
	key := make([]byte, 0, 5*binary.MaxVarintLen64)
	for _, part := range [...]uint64{s.device, s.inode, uint64(s.size), uint64(s.modified), uint64(s.changed)} {
		key = binary.AppendUvarint(key, part)
	}
	return string(key)
}
