from alzray.cli.main import main

main()
