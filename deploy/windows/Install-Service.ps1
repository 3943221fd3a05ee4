#Requires -Version 5.1
<#
.SYNOPSIS
Installs the Launchrail runner or bot as a service, under an account of its own. Run it as administrator.

.DESCRIPTION
The account is the virtual one that Windows keeps for the service, so it has no password.
WinSW hosts the program, and stops it with Ctrl-C, on which a runner drains.
With -WhatIf it prints the service's definition and changes nothing.

.EXAMPLE
.\Install-Service.ps1 -WinSW .\WinSW-x64.exe -Url https://launchrail.example.com -Token lr_...

.EXAMPLE
.\Install-Service.ps1 -Remove
#>
[CmdletBinding(SupportsShouldProcess)]
param(
    [ValidateSet('runner', 'bot')] [string] $Role = 'runner',
    # Installed for all users: the service cannot read anyone's profile.
    [string] $Launchrail = "$env:ProgramFiles\Launchrail\Scripts\launchrail.exe",
    [string] $WinSW,
    # From `launchrail runners add`. They are used once, and are not kept in the service.
    [string] $Url,
    [string] $Token,
    [string] $StateFolder = "$env:ProgramData\launchrail-$Role",
    # The state folder stays: it may hold unpushed work.
    [switch] $Remove
)
$ErrorActionPreference = 'Stop'
$Role = $Role.ToLowerInvariant()
$name = "launchrail-$Role"
$account = "NT SERVICE\$name"
# Apart from the state, so that the service cannot rewrite what an administrator later runs.
$hostFolder = "$env:ProgramFiles\$name-service"

function Invoke-Checked([string] $Program, [string[]] $Arguments) {
    & $Program @Arguments
    if ($LASTEXITCODE -ne 0) { throw "$Program failed with exit code $LASTEXITCODE. Fix that and run this again." }
}

function Get-Definition {
    $program, $state = $Launchrail, $StateFolder | ForEach-Object { [Security.SecurityElement]::Escape($_) }
    @"
<service>
  <id>$name</id>
  <name>Launchrail $Role</name>
  <description>Runs the Launchrail $Role.</description>
  <executable>$program</executable>
  <arguments>$Role</arguments>
  <workingdirectory>$state</workingdirectory>
  <env name="LAUNCHRAIL_HOME" value="$state" />
  <logpath>$state\logs</logpath>
  <log mode="roll-by-size" />
  <onfailure action="restart" delay="30 sec" />
  <stopparentprocessfirst>true</stopparentprocessfirst>
  <stoptimeout>2 hours</stoptimeout>
</service>
"@
}

function Protect-State {
    # The numbers are SYSTEM and Administrators, whose names depend on the language of Windows.
    $grants = "${account}:(OI)(CI)F", '*S-1-5-18:(OI)(CI)F', '*S-1-5-32-544:(OI)(CI)F'
    Invoke-Checked icacls.exe @($StateFolder, '/setowner', '*S-1-5-32-544', '/Q')
    Invoke-Checked icacls.exe @($StateFolder, '/reset', '/T', '/L', '/Q')
    Invoke-Checked icacls.exe (@($StateFolder, '/inheritance:r', '/grant:r') + $grants + '/Q')
}

function Join-Fleet {
    $before = $env:LAUNCHRAIL_HOME
    $env:LAUNCHRAIL_HOME = $StateFolder
    try { Invoke-Checked $Launchrail @('runners', 'join', '--url', $Url, '--token', $Token) }
    finally { $env:LAUNCHRAIL_HOME = $before }
}

if ($Remove) {
    if ($PSCmdlet.ShouldProcess($name, 'Stop and remove the service')) {
        Stop-Service $name
        Invoke-Checked sc.exe @('delete', $name)
    }
    return
}

if (-not (Test-Path -LiteralPath $Launchrail)) { throw "There is no $Launchrail. Name launchrail.exe with -Launchrail." }
if (-not $WinSW -or -not (Test-Path -LiteralPath $WinSW)) { throw 'Download WinSW 2.12, and name it with -WinSW.' }
if ([bool] $Url -ne [bool] $Token) { throw 'Give both -Url and -Token, as `launchrail runners add` prints them.' }
$Launchrail = Convert-Path -LiteralPath $Launchrail
$StateFolder = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($StateFolder).TrimEnd('\')
if ($Role -eq 'runner' -and -not $Token -and -not (Test-Path -LiteralPath "$StateFolder\runner")) {
    throw 'A new runner needs -Url and -Token. On the bot, `launchrail runners add` prints them.'
}
if (-not $PSCmdlet.ShouldProcess($name, "Install the service under $account")) { return Get-Definition }

$installed = Get-Service $name -ErrorAction SilentlyContinue
if ($installed) { Stop-Service $name }
New-Item -ItemType Directory -Force $hostFolder, "$StateFolder\logs" | Out-Null
Copy-Item -LiteralPath $WinSW "$hostFolder\$name.exe" -Force
Set-Content -LiteralPath "$hostFolder\$name.xml" (Get-Definition) -Encoding UTF8
if (-not $installed) { Invoke-Checked "$hostFolder\$name.exe" @('install') }
Invoke-Checked sc.exe @('config', $name, 'obj=', $account)
Protect-State
if ($Token) {
    Join-Fleet
    Protect-State  # what it wrote is still the administrator's alone
}
Start-Service $name
"Started $name. Its settings and logs are in $StateFolder."
