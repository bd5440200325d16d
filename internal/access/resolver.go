package access

import "net"

// ServeNames answers the lookups of programs that ignore the proxy's variables.
func (k *Kit) ServeNames(conn net.PacketConn) { k.proxy.ServeNames(conn) }
