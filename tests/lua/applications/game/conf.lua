-- luacheck: globals love
function love.conf(settings)
    for _, name in ipairs({ "window", "graphics", "audio", "sound", "joystick" }) do
        settings.modules[name] = false
    end
end
