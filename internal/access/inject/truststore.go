package inject

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"strconv"
)

// StorePassword opens a Java trust store. It guards nothing, but the format wants one.
const StorePassword = "changeit"

// TrustStores returns the authority and the certificates in roots, as PEM and as a Java key store.
// Most programs take such a file in place of the usual roots, so it must hold those too.
func TrustStores(authority []byte, roots string) (text, java []byte) {
	certificates, seen := [][]byte{authority}, map[string]bool{}
	for block, rest := pem.Decode([]byte(roots)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
			certificates, seen[string(block.Bytes)] = append(certificates, block.Bytes), true
		}
	}
	const magic, version, trustedEntry = 0xfeedfeed, 2, 2
	number := func(n uint32) { java = binary.BigEndian.AppendUint32(java, n) }
	name := func(s string) { java = append(binary.BigEndian.AppendUint16(java, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(uint32(len(certificates)))
	for i, certificate := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
		number(trustedEntry)
		name(strconv.Itoa(i))
		java = binary.BigEndian.AppendUint64(java, 0) // its date
		name("X.509")
		number(uint32(len(certificate)))
		java = append(java, certificate...)
	}
	// The format's checksum: the password in UTF-16, a fixed phrase, and the store.
	sum := sha1.New()
	for _, letter := range []byte(StorePassword) {
		sum.Write([]byte{0, letter})
	}
	sum.Write([]byte("Mighty Aphrodite"))
	sum.Write(java)
	return text, sum.Sum(java)
}
