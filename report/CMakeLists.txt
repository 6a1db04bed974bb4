cudiag_folder(report USES support names LIBRARIES nlohmann_json::nlohmann_json)
