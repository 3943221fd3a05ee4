from launchrail.main import main

main()
