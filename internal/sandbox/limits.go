package sandbox

import (
	"fmt"
	"strconv"
)

// ExitTimedOut is the exit code of a command that ran out of wall time.
const ExitTimedOut = 124

// LimitExceeded describes the limit that has this key under [limits].
func LimitExceeded(key, what string, limit any) *Exceeded {
	key = "limits." + key
	return &Exceeded{Key: key, Message: fmt.Sprintf("The command reached its %s limit of %v; %s in the policy sets it.", what, limit, key)}
}

// TimedOut describes the limit on wall time.
func (l Limits) TimedOut() *Exceeded { return LimitExceeded("timeout", "wall time", l.Timeout) }

// ByteSize prints a size as a policy would write it.
type ByteSize int64

func (b ByteSize) String() string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if scale := ByteSize(1) << (40 - 10*i); b >= scale && b%scale == 0 {
			return strconv.FormatInt(int64(b/scale), 10) + unit
		}
	}
	return strconv.FormatInt(int64(b), 10) + " bytes"
}
