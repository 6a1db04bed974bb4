cudiag_folder(names USES support)
cudiag_embed(names statuses ${PROJECT_SOURCE_DIR}/api/statuses.tsv)
