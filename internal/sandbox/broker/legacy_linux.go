//go:build !amd64

package broker

func legacyMetadataCalls() map[uint32]handler { return nil }

func legacyInspectCalls() map[uint32]handler { return nil }
