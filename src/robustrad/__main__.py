from robustrad.cli.app import main

main()
