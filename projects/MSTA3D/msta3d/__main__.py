from msta3d.cli.main import main

main()
