"""General statistics, which know nothing of radiomics."""
