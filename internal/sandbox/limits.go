package sandbox

import (
	"fmt"
	"strconv"
	"time"
)

// ExitTimedOut is the exit code of a command that ran out of wall time.
const ExitTimedOut = 124

func exceeded(key, what string, limit any) *Exceeded {
	key = "limits." + key
	return &Exceeded{Key: key, Message: fmt.Sprintf("The command reached its %s limit of %v; %s in the policy sets it.", what, limit, key)}
}

func (l Limits) timedOut() *Exceeded { return exceeded("timeout", "wall time", l.Timeout) }

func outOfPatience(limit time.Duration) *Exceeded {
	return &Exceeded{Key: "--timeout", Message: fmt.Sprintf("The command reached its wall time limit of %v; --timeout sets it.", limit)}
}

// byteSize prints a size as a policy would write it.
type byteSize int64

func (b byteSize) String() string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if scale := byteSize(1) << (40 - 10*i); b >= scale && b%scale == 0 {
			return strconv.FormatInt(int64(b/scale), 10) + unit
		}
	}
	return strconv.FormatInt(int64(b), 10) + " bytes"
}
