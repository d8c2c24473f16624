package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Shop holds the activities, on the tables of shop.sql.
type Shop struct{ Database *pgxpool.Pool }

// Load appends what arrived. Temporal may run it twice, which costs only duplicates.
func (s *Shop) Load(ctx context.Context) error {
	_, err := s.Database.Exec(ctx, "INSERT INTO orders SELECT * FROM arrived_orders")
	return err
}

// Publish brings the totals up to date.
func (s *Shop) Publish(ctx context.Context) error {
	_, err := s.Database.Exec(ctx, "REFRESH MATERIALIZED VIEW totals")
	return err
}
