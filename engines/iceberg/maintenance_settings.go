package iceberg

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
)

// readMaintenanceSettings reads the table properties and the sort order that optimize and vacuum use.
func (t *loadedTable) readMaintenanceSettings() {
	info := &t.info
	info.FileRetention = info.Retention
	if size, err := strconv.ParseInt(t.properties[table.WriteTargetFileSizeBytesKey], 10, 64); err == nil && size > 0 {
		info.TargetSize = min(max(size, engines.MinTargetSize), engines.MaxTargetSize)
	}
	info.Codec = strings.ToLower(t.properties["write.parquet.compression-codec"])
	if info.Codec == "" || info.Codec == "zstd" {
		info.ZstdLevel, _ = strconv.Atoi(t.properties["write.parquet.compression-level"])
	}
	if !strings.EqualFold(t.properties.Get(table.GCEnabledKey, "true"), "true") {
		info.VacuumGuards = append(info.VacuumGuards, engines.Warning{Code: "gc_disabled", Refuses: true,
			Message: "The table has gc.enabled=false, which says that other tables may use its files. Set it to true if none does."})
	}

	order := t.metadata.SortOrder()
	for _, field := range order.Fields() {
		sorted, known := t.sortField(field)
		if !known {
			info.OptimizeGuards = append(info.OptimizeGuards, engines.Warning{Code: "sort_order", Refuses: true, Message: fmt.Sprintf(
				"The table's sort order has a field that onerow cannot sort by (%s). Replace the order, or optimize with another engine.", &field)})
			return
		}
		info.SortOrder, t.sortOrderID = append(info.SortOrder, sorted), new(order.OrderID())
	}
}

func (t *loadedTable) sortField(field table.SortField) (_ columns.SortField, known bool) {
	path := t.info.Schema.FindID(field.SourceID())
	if path == nil || path.Leaf().Kind > columns.UUID {
		return columns.SortField{}, false
	}
	sorted := columns.SortField{
		Path: path, Name: field.Transform.String(),
		Descending: field.Direction == table.SortDESC, NullsLast: field.NullOrder == table.NullsLast,
	}
	switch field.Transform.(type) {
	case iceberg.IdentityTransform:
		return sorted, true
	case iceberg.TruncateTransform:
		sorted.TransformedKind = path.Leaf().Kind
	case iceberg.BucketTransform, iceberg.YearTransform, iceberg.MonthTransform, iceberg.DayTransform, iceberg.HourTransform:
		sorted.TransformedKind = columns.Int
	default:
		return columns.SortField{}, false
	}
	sorted.Transform = func(value columns.Value) columns.Value {
		return *cmp.Or(applyTransform(field.Transform, value, path.Leaf().Type), &columns.Value{})
	}
	return sorted, true
}
