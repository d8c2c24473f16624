package interop

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	firstSeed = flag.Uint64("interop.seed", 0, "the first seed of the property tests")
	rounds    = flag.Uint64("interop.rounds", 1, "how many times the property tests go through all partition transforms")
)

// property is a family of random tables.
type property struct {
	formats    []format
	evolutions []evolution
	// transforms are those that the engine has. Nil means all of Iceberg's.
	transforms []string
	// partitionColumns is how many columns each table is partitioned by.
	partitionColumns int
}

func TestRandomIcebergTablesInSpark(t *testing.T) {
	property{
		formats: []format{
			sparkIcebergV2, sparkIcebergV3,
			copyOnWrite.with("format-version=1"), copyOnWrite.with("format-version=2"), copyOnWrite.with("format-version=3"),
		},
		evolutions:       slices.Concat(schemaEvolutions, partitionEvolutions, []evolution{(*model).upgradeToVersion3}),
		partitionColumns: 5,
	}.run(t)
}

// Spark cannot make columns of times and UUIDs.
func TestRandomIcebergTablesInTrino(t *testing.T) {
	f := trinoIceberg
	f.types = []*columnType{timeType, uuidType, doubleType, largeDecimalType, dateType}
	property{formats: []format{f}, transforms: []string{"identity", "bucket"}, partitionColumns: 4}.run(t)
}

func TestRandomDeltaTablesInSpark(t *testing.T) {
	evolving := sparkDelta.with("delta.enableTypeWidening=true", "delta.checkpointInterval=2")
	property{
		formats: []format{
			evolving.with("delta.columnMapping.mode=name"),
			evolving.with("delta.columnMapping.mode=id", "delta.enableDeletionVectors=true", "delta.enableChangeDataFeed=true"),
			evolving.with("delta.columnMapping.mode=name", "delta.checkpointPolicy=v2", "delta.enableInCommitTimestamps=true",
				"delta.checkpoint.writeStatsAsJson=false"),
		},
		evolutions: schemaEvolutions, transforms: identity, partitionColumns: 5,
	}.run(t)
}

// run makes as many tables as it takes to partition by each transform of each type. A table's
// seed decides all of it.
func (p property) run(t *testing.T) {
	t.Parallel()
	var fields []column
	for _, of := range p.formats[0].types {
		for _, transform := range of.transforms {
			if p.transforms == nil || slices.Contains(p.transforms, transform) {
				fields = append(fields, column{columnType: of, transform: transform})
			}
		}
	}
	tables := uint64((len(fields) + p.partitionColumns - 1) / p.partitionColumns)
	for seed := *firstSeed; seed < *firstSeed+*rounds*tables; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			f := p.formats[(seed+seed/tables)%uint64(len(p.formats))]
			var columns []*column
			for i := seed % tables; i < uint64(len(fields)); i += tables {
				columns = append(columns, new(fields[i]))
			}
			for _, i := range random.Perm(len(f.types))[:5] {
				columns = append(columns, &column{columnType: f.types[i]})
			}
			random.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
			for i, c := range columns {
				c.name = fmt.Sprint("c", i)
			}
			p.check(newModel(t, f, random, columns))
		})
	}
}

// check runs two of onerow's steps in a row, so that the second meets what the first wrote.
func (p property) check(m *model) {
	evolve := func() {
		if len(p.evolutions) > 0 {
			pick(m.random, p.evolutions)(m)
		}
	}
	m.insert()
	pick(m.random, writes)(m)
	for _, step := range m.random.Perm(len(steps))[:2] {
		m.verifyRows() // The first time, this shows that the engine itself agrees with the model.
		evolve()
		m.insert()
		evolve()
		steps[step](m)
	}
	m.useAndMaintain()
}
