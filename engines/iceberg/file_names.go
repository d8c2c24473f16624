package iceberg

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// conventionalPrefix encodes the prefix onerow-<run>-<attempt>-try<n>- as the start of a UUID. Table buckets, such
// as SeaweedFS's, accept only the file names that Iceberg's own writers use: a manifest must be called
// <uuid>-m<n>.avro. The UUID's version digit is zero, unlike any real UUID's, and a run's files still share a
// prefix.

func conventionalPrefix(namePrefix string) string {
	parts := strings.Split(strings.TrimSuffix(namePrefix, "-"), "-")
	run := parts[1] + strings.Repeat("0", 15)
	prefix := run[:8] + "-" + run[8:12] + "-0" + run[12:15] + "-"
	if len(parts) > 2 {
		attempt := sha256.Sum256([]byte(parts[2]))
		prefix += fmt.Sprintf("%x-%x", attempt[:2], attempt[2:6])
	}
	return prefix
}

func conventionalName(namePrefix string) string {
	var try uint16
	if parts := strings.Split(namePrefix, "-"); len(parts) > 3 {
		_, _ = fmt.Sscanf(parts[3], "try%d", &try) // A commit that is tried only once has no number.
	}
	return fmt.Sprintf("%s%04x", conventionalPrefix(namePrefix), try)
}
