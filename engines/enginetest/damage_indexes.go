package enginetest

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// Indexes lists the indexes of keys in an engines.Resources.StateDir.
func Indexes(stateDir string) []string {
	paths, _ := filepath.Glob(filepath.Join(stateDir, "indexes", "*", "*"))
	return paths
}

// DamageIndexes leaves about half of the indexes alone. It removes, truncates, zeroes a part of or flips a bit in each
// of the others, or replaces it with another. It ignores errors, since a worker may be replacing them meanwhile.
func DamageIndexes(stateDir string, random *rand.Rand) {
	paths := Indexes(stateDir)
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		if len(data) == 0 {
			continue
		}
		switch at := random.IntN(len(data)); random.IntN(10) {
		case 0:
			_ = os.Remove(path)
			continue
		case 1:
			data = data[:at]
		case 2:
			data = slices.Replace(data, 0, at, make([]byte, at)...)
		case 3:
			data[at] ^= 1 << random.IntN(8)
		case 4:
			data, _ = os.ReadFile(paths[random.IntN(len(paths))])
		default:
			continue
		}
		_ = os.WriteFile(path, data, 0o600)
	}
}
