cudiag_folder(analyzers USES support names LIBRARIES toml)

file(GLOB wording CONFIGURE_DEPENDS */*.toml)
file(GLOB log_rules CONFIGURE_DEPENDS log/rules/*.toml)
cudiag_embed(analyzers catalogue ${wording} ${log_rules})
