include(Version)
include(GNUInstallDirs)
install(TARGETS clusterstress)
