include(GNUInstallDirs)
install(TARGETS clusterstress)
