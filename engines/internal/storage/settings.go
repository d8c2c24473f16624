package storage

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings say how to reach an object store, by the keys that PyIceberg and REST catalogs use.
type Settings map[string]string

// First returns the first of the keys' values that is set.
func (s Settings) First(keys ...string) string {
	for _, key := range keys {
		if s[key] != "" {
			return s[key]
		}
	}
	return ""
}

// IsOn reports whether a setting is "true", in any letter case.
func (s Settings) IsOn(key string) bool { return strings.EqualFold(s[key], "true") }

// With returns the settings overridden by others.
func (s Settings) With(others Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	if others["s3.access-key-id"] != "" {
		// These belong to the key that is being replaced.
		maps.DeleteFunc(merged, func(key, _ string) bool {
			return slices.Contains([]string{"s3.session-token", "s3.role-arn", "client.role-arn", "s3.anonymous"}, key)
		})
	}
	maps.Copy(merged, others)
	return merged
}

// expiry returns the earliest expiry time of the credentials, or the zero time if none has one.
func (s Settings) expiry() (first time.Time) {
	for key, value := range s {
		milliseconds, err := strconv.ParseInt(value, 10, 64)
		if err != nil || milliseconds <= 0 || !strings.Contains(key, "expires-at") && key != "expiration-time" {
			continue
		}
		if at := time.UnixMilli(milliseconds); first.IsZero() || at.Before(first) {
			first = at
		}
	}
	return first
}
