package compact

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/rules"
)

// layout is the file size and row order that an optimize run aims for.
type layout struct {
	TargetSize int64
	ReadOrder  bool
	// ZOrder holds field ids, which a rename during the run does not change.
	ZOrder     []int
	RewriteAll bool
}

func tableLayout(info lake.Info) layout {
	return layout{TargetSize: cmp.Or(info.TargetSize, defaultTargetSize), ZOrder: info.ClusterBy}
}

func (l layout) reorders() bool { return l.ReadOrder || len(l.ZOrder) > 0 }

// groupSize is how many bytes of files go into one merge. A sort covers its whole partition.
func (l layout) groupSize(info lake.Info) int64 {
	if l.reorders() || len(info.SortOrder) > 0 {
		return math.MaxInt64
	}
	return l.TargetSize
}

// sizeTag and orderTag go into a compacted file's name to record the layout that it was written for, so that a
// second run skips it. The size alone is not enough: the end of a group leaves
// a small file that another run could not improve.
func (l layout) sizeTag() string { return "-s" + lake.Digest(lake.AsJSON(l.TargetSize))[:6] }

func (l layout) orderTag() string {
	return "-o" + lake.Digest(lake.AsJSON(l.ReadOrder), lake.AsJSON(l.ZOrder))[:6]
}

func (l layout) isSmall(file *lake.File) bool { return file.Size < l.TargetSize*3/4 }

func (l layout) isInOrder(file *lake.File) bool {
	return !l.reorders() || strings.Contains(storage.Base(file.Path), l.orderTag())
}

// needsRewriting reports whether a file should be rewritten even if there is nothing to merge it with.
func (l layout) needsRewriting(file *lake.File) bool {
	return l.RewriteAll || file.Deletes != "" || file.Listing != "" || !l.isInOrder(file)
}

// filesToCompact returns the files of one partition that should be merged.
func (l layout) filesToCompact(partition []*lake.File) []*lake.File {
	chosen := slices.DeleteFunc(slices.Clone(partition), func(file *lake.File) bool {
		return file.IsClustered && !l.RewriteAll || !l.isSmall(file) && !l.needsRewriting(file)
	})
	if !slices.ContainsFunc(chosen, func(file *lake.File) bool {
		return l.needsRewriting(file) || len(chosen) > 1 && !strings.Contains(storage.Base(file.ID()), l.sizeTag())
	}) {
		return nil
	}
	return chosen
}

// orders returns the sorts that give files this layout. The last one takes precedence, and earlier ones break its
// ties.
func (l layout) orders(info lake.Info) []pqcopy.Order {
	var orders []pqcopy.Order
	if l.ReadOrder {
		orders = append(orders, pqcopy.ReadOrder(info.Schema))
	}
	var clustered []columns.Column
	for _, id := range l.ZOrder {
		if path := info.Schema.FindID(id); path != nil {
			clustered = append(clustered, columns.Column{Path: path})
		}
	}
	if len(clustered) > 0 {
		orders = append(orders, pqcopy.ZOrder(clustered))
	}
	if len(info.SortOrder) > 0 {
		orders = append(orders, pqcopy.Sorted(info.SortOrder))
	}
	return orders
}

func layoutFor(job engines.OptimizeJob, info lake.Info) (wanted layout, filter []columns.Condition, err error) {
	conditions, zorder, err := rules.BindOptimize(job, lake.Describe(job.Table, info))
	if err != nil {
		return wanted, filter, err
	}
	if len(zorder) > 0 && len(info.SortOrder) > 0 {
		return wanted, filter, engines.Refused.Errorf("%s declares a sort order, which a Z-order would break. "+
			"Leave out --zorder, or drop the table's sort order.", job.Table)
	}
	if len(zorder) > 0 && len(info.ClusterBy) > 0 {
		return wanted, filter, engines.Refused.Errorf("%s has liquid clustering, and optimize clusters it by its own columns. Leave out --zorder.", job.Table)
	}
	wanted = tableLayout(info)
	wanted.TargetSize = cmp.Or(int64(job.Optimize.TargetSize), wanted.TargetSize)
	wanted.ReadOrder = *job.Optimize.ReadOrder
	wanted.RewriteAll = job.Optimize.RewriteAll
	for _, column := range zorder {
		wanted.ZOrder = append(wanted.ZOrder, info.Schema.Find(column.Path).Leaf().ID)
	}
	for _, condition := range conditions {
		filter = append(filter, info.Schema.Condition(condition))
	}
	return wanted, filter, engines.Refusal(job.Table, info.OptimizeGuards)
}
