cudiag_folder(analyzers USES support names LIBRARIES toml)

file(GLOB wording CONFIGURE_DEPENDS */*.toml)
file(GLOB log_rules CONFIGURE_DEPENDS log/rules/*.toml)
# So that a change of wording compiles little else.
set_source_files_properties(common/catalogue.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cudiag_embed(analyzers catalogue ${wording})
cudiag_embed(analyzers log_rules ${log_rules})
