package gitrepo

import (
	"bytes"
	"encoding/binary"
	"time"
)

// An IndexEntry is what an index says of one file.
type IndexEntry struct {
	Name string
	Mode uint32
	// Flags holds the merge stage, and marks such as intent-to-add.
	Flags uint32
	// ID is the hash of the file's blob. It points into the index.
	ID []byte
	// Size and Modified are the file's, when git last found it equal to the blob. Size is cut to 32 bits.
	Size     uint32
	Modified time.Time
	// Device and Inode are the file's too, cut to 32 bits.
	Device, Inode uint32
}

// IndexEntries returns the entries of an index file, sorted by name. It needs no repository.
func IndexEntries(data []byte) (entries []IndexEntry, err error) {
	if len(data) >= 12 { // the header says how many there are, and each takes over 60 bytes
		entries = make([]IndexEntry, 0, min(int(binary.BigEndian.Uint32(data[8:])), len(data)/60))
	}
	for _, hashSize := range [...]int{20, 32} {
		entries = entries[:0]
		if _, err = scanIndex(data, hashSize, func(entry IndexEntry) { entries = append(entries, entry) }); err == nil {
			return entries, nil
		}
	}
	return nil, err
}

// scanIndex visits the entries, and returns the extensions that follow them.
func scanIndex(data []byte, hashSize int, visit func(IndexEntry)) ([]byte, error) {
	const headerSize, statSize, modifiedAt, deviceAt, inodeAt, modeAt, sizeAt = 12, 40, 8, 16, 20, 24, 36
	const extendedFlag, lengthBits = 0x4000, 0xfff
	if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return nil, errBadIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	if version < 2 || version > 4 || count > len(data)/statSize {
		return nil, errBadIndex
	}
	data = data[headerSize : len(data)-hashSize]
	number := func(at int) uint32 { return binary.BigEndian.Uint32(data[at:]) }
	name := ""
	for range count {
		at := statSize + hashSize + 2
		if len(data) <= at+1 {
			return nil, errBadIndex
		}
		flags := uint32(binary.BigEndian.Uint16(data[at-2:]))
		if flags&extendedFlag != 0 {
			flags, at = flags|uint32(binary.BigEndian.Uint16(data[at:]))<<16, at+2
		}
		kept := ""
		if version == 4 {
			drop, size := offsetVarint(data[at:])
			if size == 0 || drop > len(name) {
				return nil, errBadIndex
			}
			kept, at = name[:len(name)-drop], at+size
		}
		length := bytes.IndexByte(data[at:], 0)
		end := at + length + 1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		// The stated length also tells a wrong guess at the size of hashes.
		whole := len(kept) + length
		if length < 0 || end > len(data) || whole > 1<<13 || min(whole, lengthBits) != int(flags&lengthBits) {
			return nil, errBadIndex
		}
		name = kept + string(data[at:at+length])
		visit(IndexEntry{
			Name: name, Mode: number(modeAt), Flags: flags &^ lengthBits, ID: data[statSize : statSize+hashSize],
			Size: number(sizeAt), Modified: time.Unix(int64(number(modifiedAt)), int64(number(modifiedAt+4))),
			Device: number(deviceAt), Inode: number(inodeAt),
		})
		data = data[end:]
	}
	return data, nil
}
