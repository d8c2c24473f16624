package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/network"
	"github.com/onerow/onerow/engines/internal/storage"
)

// gluePointerStore is the AWS Glue Data Catalog. Each Glue database is a single-level namespace.
type gluePointerStore struct {
	connection string
	client     *glue.Client
	// catalogID is nil for the account's own catalog.
	catalogID   *string
	skipArchive bool
}

func openGluePointerStore(ctx context.Context, connection string, settings storage.Settings, stores *storage.Opener) (*gluePointerStore, error) {
	config, err := stores.AWS(ctx, "glue", settings)
	if err != nil {
		return nil, err
	} else if config.Region == "" {
		return nil, engines.Invalid.Errorf("Connection %q does not say which region its catalog is in. Set glue.region, or AWS_REGION.", connection)
	}
	opened := &gluePointerStore{connection: connection, skipArchive: !strings.EqualFold(settings["glue.skip-archive"], "false")}
	if id := settings["glue.id"]; id != "" {
		opened.catalogID = &id
	}
	opened.client = glue.NewFromConfig(config, func(o *glue.Options) {
		o.Retryer = storage.AWSRetryer()
		if endpoint := settings["glue.endpoint"]; endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
	})
	return opened, nil
}

func (g *gluePointerStore) close() error { return nil }

func glueCode(err error) string {
	if coded, hasCode := errors.AsType[smithy.APIError](err); hasCode {
		return coded.ErrorCode()
	}
	return ""
}

func (g *gluePointerStore) classifyError(err error) error {
	switch code := glueCode(err); code {
	case "EntityNotFoundException":
		return lake.ErrNoTable
	case "ConcurrentModificationException":
		return lake.ErrConflict
	case "AccessDeniedException", "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException":
		return engines.Failed.Errorf("The catalog of connection %q denied access (%s). Check its credentials, and grant them glue:GetDatabases, "+
			"glue:GetTables, glue:GetTable, glue:UpdateTable and, for backups, glue:CreateTable.", g.connection, code)
	case "InvalidInputException", "ValidationException", "ResourceNumberLimitExceededException":
		return engines.Failed.Errorf("The catalog of connection %q rejected the request: %w.", g.connection, err)
	}
	return wrapCatalogError(g.connection, err)
}

func (g *gluePointerStore) list(ctx context.Context) (tables []table.Identifier, _ error) {
	for databases := glue.NewGetDatabasesPaginator(g.client, &glue.GetDatabasesInput{CatalogId: g.catalogID}); databases.HasMorePages(); {
		page, err := databases.NextPage(ctx)
		if err != nil {
			return nil, g.classifyError(err)
		}
		for _, database := range page.DatabaseList {
			more, err := g.listDatabase(ctx, aws.ToString(database.Name))
			if code := glueCode(err); err != nil && code != "EntityNotFoundException" && code != "AccessDeniedException" {
				return nil, g.classifyError(err)
			}
			tables = append(tables, more...)
		}
	}
	return tables, nil
}

func (g *gluePointerStore) listDatabase(ctx context.Context, database string) (tables []table.Identifier, _ error) {
	for pages := glue.NewGetTablesPaginator(g.client, &glue.GetTablesInput{CatalogId: g.catalogID, DatabaseName: &database}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, stored := range page.TableList {
			if isIceberg(stored.Parameters) {
				tables = append(tables, table.Identifier{database, aws.ToString(stored.Name)})
			}
		}
	}
	return tables, nil
}

func (g *gluePointerStore) find(ctx context.Context, id table.Identifier) (metadataPointer, error) {
	if len(id) != 2 {
		return metadataPointer{}, lake.ErrNoTable
	}
	reply, err := g.client.GetTable(ctx, &glue.GetTableInput{CatalogId: g.catalogID, DatabaseName: &id[0], Name: &id[1]})
	if err != nil {
		return metadataPointer{}, g.classifyError(err)
	}
	stored := orZero(reply.Table)
	if !isIceberg(stored.Parameters) {
		return metadataPointer{}, engines.Invalid.Errorf("%s/%s/%s is in Glue, but is not an Iceberg table. Name a Delta Lake table "+
			"through a connection whose root holds its folder.", g.connection, id[0], id[1])
	}
	return metadataPointer{path: stored.Parameters[metadataParameter], swap: func(ctx context.Context, from, to catalogEntry) error {
		return g.swap(ctx, id, stored, from, to)
	}}, nil
}

func (g *gluePointerStore) insert(ctx context.Context, id table.Identifier, first catalogEntry) error {
	if len(id) != 2 {
		return engines.Invalid.Errorf("Glue has one level of namespaces, so a table is %s/DATABASE/TABLE.", g.connection)
	}
	_, err := g.client.CreateTable(ctx, &glue.CreateTableInput{CatalogId: g.catalogID, DatabaseName: &id[0], TableInput: &types.TableInput{
		Name: &id[1], TableType: new("EXTERNAL_TABLE"), Parameters: map[string]string{tableTypeParameter: "ICEBERG", metadataParameter: first.path},
		StorageDescriptor: &types.StorageDescriptor{Location: new(first.metadata.Location()), Columns: glueColumns(first.metadata)},
	}})
	if glueCode(err) == "AlreadyExistsException" {
		return nil
	}
	return g.classifyError(err)
}

// swap resends the whole table definition, because UpdateTable clears any field that is omitted.
func (g *gluePointerStore) swap(ctx context.Context, id table.Identifier, stored types.Table, from, to catalogEntry) error {
	if aws.ToString(stored.VersionId) == "" {
		return engines.Refused.Errorf("The catalog of connection %q gives its tables no VersionId, so one commit could "+
			"overwrite another. Use its Iceberg REST endpoint.", g.connection)
	}
	parameters, descriptor := maps.Clone(stored.Parameters), orZero(stored.StorageDescriptor)
	parameters[metadataParameter], parameters[previousMetadataParameter] = to.path, from.path
	if from.metadata.CurrentSchema().ID != to.metadata.CurrentSchema().ID {
		descriptor.Columns = glueColumns(to.metadata)
	}
	_, err := g.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId: g.catalogID, DatabaseName: &id[0], VersionId: stored.VersionId, SkipArchive: &g.skipArchive,
		TableInput: &types.TableInput{
			Name: stored.Name, Description: stored.Description, Owner: stored.Owner, Retention: stored.Retention, TableType: stored.TableType,
			LastAccessTime: stored.LastAccessTime, LastAnalyzedTime: stored.LastAnalyzedTime, PartitionKeys: stored.PartitionKeys,
			Parameters: parameters, StorageDescriptor: &descriptor,
		},
	}, func(o *glue.Options) {
		// Retry only when throttled. After any other failure the update may have been applied, and a retry would
		// then look like a conflict.
		o.Retryer = storage.AWSRetryer(func(o *retry.StandardOptions) {
			o.Retryables = []retry.IsErrorRetryable{retry.RetryableErrorCode{Codes: retry.DefaultThrottleErrorCodes}}
		})
	})
	if network.NeverSent(err) {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, g.classifyError(err))
	}
	return g.classifyError(err)
}

// glueColumns returns the columns that Athena and the Glue console display. Readers use the metadata file instead.
func glueColumns(metadata table.Metadata) (columns []types.Column) {
	for _, field := range metadata.CurrentSchema().Fields() {
		columns = append(columns, types.Column{Name: &field.Name, Type: new(hiveType(field.Type)), Parameters: map[string]string{
			"iceberg.field.id": strconv.Itoa(field.ID), "iceberg.field.optional": strconv.FormatBool(!field.Required), "iceberg.field.current": "true",
		}})
	}
	return columns
}

func hiveType(of iceberg.Type) string {
	switch of := of.(type) {
	case *iceberg.StructType:
		fields := make([]string, len(of.FieldList))
		for i, field := range of.FieldList {
			fields[i] = field.Name + ":" + hiveType(field.Type)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	case *iceberg.ListType:
		return "array<" + hiveType(of.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(of.KeyType) + "," + hiveType(of.ValueType) + ">"
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimeType, iceberg.UUIDType:
		return "string"
	case iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	case iceberg.FixedType:
		return "binary"
	}
	return strings.ReplaceAll(of.String(), " ", "")
}
