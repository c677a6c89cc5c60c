from mingshi.cli.app import main

main()
