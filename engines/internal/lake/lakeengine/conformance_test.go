package lakeengine_test

import (
	"testing"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake/laketest"
)

func inEachConfiguration(t *testing.T, run func(*testing.T, *laketest.Store)) {
	for name, options := range map[string]laketest.Options{
		"merge-on-read":                          {},
		"copy-on-write with a tiny memory limit": {CopyOnWrite: true, MemoryLimit: 1},
		// Most of the suite's tables have six rows.
		"distributed": {SplitRows: 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, laketest.NewStore(t, options))
		})
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	inEachConfiguration(t, func(t *testing.T, store *laketest.Store) { enginetest.Run(t, store) })
}

func TestMaintenance(t *testing.T) {
	t.Parallel()
	inEachConfiguration(t, func(t *testing.T, store *laketest.Store) { enginetest.RunMaintenance(t, store) })
}

// Random tables have hundreds of rows, so larger parts still distribute them, at far less cost.
func TestRandomTablesAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	for index, configuration := range []struct {
		name    string
		options laketest.Options
	}{
		{"merge-on-read with a tiny memory limit", laketest.Options{MemoryLimit: 1}},
		{"copy-on-write", laketest.Options{CopyOnWrite: true}},
		{"distributed merge-on-read with a tiny memory limit", laketest.Options{SplitRows: 50, MemoryLimit: 1}},
		{"distributed copy-on-write", laketest.Options{SplitRows: 50, CopyOnWrite: true}},
	} {
		t.Run(configuration.name, func(t *testing.T) {
			t.Parallel()
			enginetest.RunProperty(t, laketest.NewStore(t, configuration.options), uint64(100*(index+1)), 3)
		})
	}
}
