package iceberg_test

import (
	"testing"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/iceberg/icebergtest"
)

var copyOnWrite = map[string]string{"write.delete.mode": "copy-on-write"}

func TestConformance(t *testing.T) {
	for name, options := range map[string]icebergtest.Options{
		"version 1 while spilling": {FormatVersion: 1, MemoryLimit: 1},
		// With this property iceberg-go's own commit would retry over a deleted survivor.
		"version 2":          {FormatVersion: 2, Properties: map[string]string{"commit.retry.num-retries": "4"}},
		"version 3 in parts": {FormatVersion: 3, SplitRows: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			enginetest.Run(t, icebergtest.NewStore(t, options))
		})
	}
}

func TestRandomTablesAgreeWithTheModel(t *testing.T) {
	for seed, options := range []icebergtest.Options{
		{FormatVersion: 1, SplitRows: 20, MemoryLimit: 1},
		{FormatVersion: 2, SplitRows: 20, MemoryLimit: 1},
		{FormatVersion: 2, Properties: copyOnWrite},
		{FormatVersion: 3, Properties: copyOnWrite},
		{FormatVersion: 3, MemoryLimit: 1},
	} {
		enginetest.RunProperty(t, icebergtest.NewStore(t, options), uint64(100*(seed+1)), 3)
	}
}

func TestWeather(t *testing.T) {
	enginetest.RunWeather(t, icebergtest.NewStore(t, icebergtest.Options{}))
}

func TestMaintenance(t *testing.T) {
	enginetest.RunMaintenance(t, icebergtest.NewStore(t, icebergtest.Options{SplitRows: 2}))
}
