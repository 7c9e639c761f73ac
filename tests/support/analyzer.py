"""ZetaSQL, the front end of BigQuery. It resolves names and types, but runs nothing."""

from zetasql.api import Analyzer, CatalogBuilder, TableBuilder
from zetasql.types import (
    AnalyzerOptions,
    LanguageOptions,
    ProductMode,
    TypeKind,
    ZetaSQLBuiltinFunctionOptions,
)

TYPES = {
    "VARCHAR": TypeKind.TYPE_STRING,
    "INTEGER": TypeKind.TYPE_INT64,
    "BIGINT": TypeKind.TYPE_INT64,
    "DOUBLE": TypeKind.TYPE_DOUBLE,
    "DECIMAL": TypeKind.TYPE_NUMERIC,
    "BOOLEAN": TypeKind.TYPE_BOOL,
    "DATE": TypeKind.TYPE_DATE,
    "TIMESTAMP": TypeKind.TYPE_DATETIME,
    "TIMESTAMP WITH TIME ZONE": TypeKind.TYPE_TIMESTAMP,
}


class BigQuery:
    def __init__(self):
        self.language = LanguageOptions.maximum_features()
        self.language.product_mode = ProductMode.PRODUCT_EXTERNAL
        self.language.supported_statement_kinds = []  # all of them

    def analyze(self, statements, connection):
        """The user's tables are those of a DuckDB connection. Each statement sees the earlier ones' too."""
        tables = {}
        for (name,) in connection.execute("SHOW TABLES").fetchall():
            described = connection.execute(f"DESCRIBE {name}").fetchall()
            tables[name] = [(column, TYPES[kind.partition("(")[0]]) for column, kind, *_ in described]
        for text in statements:
            found = Analyzer(AnalyzerOptions(language_options=self.language), self._catalog(tables))
            statement = found.analyze_statement(text)
            if columns := getattr(statement, "column_definition_list", None):
                tables[statement.name_path[-1]] = [(column.name, column.type) for column in columns]

    def _catalog(self, tables):
        catalog = CatalogBuilder("project")
        catalog.with_builtin_functions(ZetaSQLBuiltinFunctionOptions(language_options=self.language))
        for name, columns in tables.items():
            table = TableBuilder(name)
            for column in columns:
                table.add_column(*column)
            catalog.add_table(table.build())
        return catalog.build()
