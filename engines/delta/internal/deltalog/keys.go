package deltalog

import "strings"

// Keys lists the keys of our commits that start with prefix.
func (s *State) Keys(prefix string) (keys []string) {
	for appID := range s.txns {
		if strings.HasPrefix(appID, keyPrefix+prefix) {
			keys = append(keys, strings.TrimPrefix(appID, keyPrefix))
		}
	}
	return keys
}
