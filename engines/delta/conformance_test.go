package delta_test

import (
	"testing"

	"github.com/onerow/onerow/engines/delta/deltatest"
	"github.com/onerow/onerow/engines/enginetest"
)

func TestConformance(t *testing.T) {
	for name, options := range map[string]deltatest.Options{
		"rewriting while spilling": {MemoryLimit: 1},
		// Every third commit is followed by a checkpoint, ours or delta-rs's.
		"deletion vectors in parts": {SplitRows: 3, Properties: map[string]string{deltatest.DeletionVectors: "true", "delta.checkpointInterval": "3"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			enginetest.Run(t, deltatest.NewStore(t, options))
		})
	}
}

func TestMaintenance(t *testing.T) {
	enginetest.RunMaintenance(t, deltatest.NewStore(t, deltatest.Options{Properties: withVectors}))
}

func TestRandomTablesAgreeWithTheModel(t *testing.T) {
	for seed, options := range []deltatest.Options{
		{Properties: withVectors},
		{Properties: map[string]string{deltatest.ChangeDataFeed: "true"}, SplitRows: 20},
	} {
		enginetest.RunProperty(t, deltatest.NewStore(t, options), uint64(100*(seed+1)), 2)
	}
}
