//go:build !amd64 && !arm64

package rank

func prefetch(*uint64, int) {}
